package decide

import (
	"slices"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/report"
)

// asPrimary runs on the node that the record names as primary.
func (v View) asPrimary() Step {
	switch rec := v.record(); {
	case rec.SystemID == "":
		return v.firstBoot()
	case v.cannotServe(v.Report) != "":
		return v.awaitTakeover(v.cannotServe(v.Report))
	case v.Server.Phase == report.Stopped:
		return v.start()
	case v.Server.Phase == report.Starting:
		return wait("waiting for PostgreSQL to answer")
	case v.StalledAt == report.Commit:
		return Step{Why: "PostgreSQL has stopped committing, as it does when its disk hangs", Stuck: len(rec.Sync) == 0}
	case v.Server.Standby && !v.State.WasPrimary && (!v.CaughtUp() || v.Server.Position() != rec.Reached):
		// The disk may be from before a promotion that is long done, and only a start checks that.
		return do(action.Stop, "the record names this node as primary, but it has started as a standby")
	case !v.State.WasPrimary || v.State.Upstream != "" || v.State.Lineage != rec.Forced:
		return store(v.primaryState(), "the record names this node as primary")
	case !v.inForce():
		return do(action.Reload, "the replication settings are not in force yet")
	case v.Server.Standby:
		return do(action.Promote, "the record names this node as primary")
	default:
		return v.serve()
	}
}

func (v View) primaryState() report.State {
	state := v.State
	state.WasPrimary, state.Upstream, state.Lineage = true, "", v.record().Forced
	return state
}

// firstBoot records the cluster's identity before the first start, so no commit can precede it.
func (v View) firstBoot() Step {
	if v.Server.SystemID != "" {
		next := v.record().Next()
		next.SystemID = v.Server.SystemID
		return v.commit(next, v.State, "recording the new cluster")
	}
	for _, name := range v.Spec.DataNodes() {
		if v.Peers[name].Server.HasData() {
			return stuck("%s has data that the record does not know, so no new cluster is made", name)
		}
	}
	if !v.upToDate() {
		return wait("waiting for the witness before making the cluster")
	}
	return do(action.Initialize, "neither the record nor a peer has a cluster")
}

// cannotServe says what is wrong with the recorded primary's data, if anything.
func (v View) cannotServe(primary report.Report) string {
	switch {
	case primary.Server.Damaged && !v.hasCopy(primary):
		return "has damaged data (" + primary.Server.Unreadable + ")"
	case !v.hasCopy(primary):
		return "has no complete copy of the data"
	case primary.Server.Standby && len(primary.State.Record.Sync) > 0:
		// A promotion starts from an empty set, so this disk is not the one that served as primary.
		return "has only a standby's data"
	default:
		return primary.State.Unusable
	}
}

func (v View) awaitTakeover(fault string) Step {
	if len(v.record().Sync) > 0 {
		return wait("the recorded primary %s, and waits for a standby to take over", fault)
	}
	return stuck("the recorded primary %s: bring its disk back, or run `pgkeel promote --force` on the node with the most WAL", fault)
}

// serve runs on a primary that is up.
func (v View) serve() Step {
	state := v.State
	if name := v.cleared(); name != "" {
		return v.unbar(name)
	}
	switch {
	case !state.Admit && v.mayAdmit():
		state.Admit = true
		return store(state, "admitting clients")
	case state.Admit && v.cutOff():
		state.Admit = false
		return store(state, "cut off from the witness and the standbys: shutting clients out")
	case !state.Admit && v.Server.Clients > 0:
		return do(action.TerminateSessions, "clients are shut out")
	case v.record().SwitchoverTo != "":
		return v.switchOver()
	}
	switch step := v.reconcileSyncSet(); {
	case step.Why != "":
		return step
	case !state.Admit:
		return wait("waiting for a standby to catch up before admitting clients")
	default:
		return v.maintainPrimary()
	}
}

// mayAdmit keeps clients from reading commits that recovery made visible but no standby has:
// a failover would take them back.
func (v View) mayAdmit() bool {
	if set := v.record().Sync; len(set) > 0 {
		return v.flushedByAny(set, v.AdmitLSN) && !v.cutOff()
	}
	return v.upToDate() || len(v.State.Required) == 0 || v.flushedByAny(v.State.Required, v.AdmitLSN) && !v.cutOff()
}

// cutOff reports whether the primary can neither acknowledge nor loosen. It may well be deposed.
func (v View) cutOff() bool {
	required := v.State.Required
	return len(required) > 0 && !v.WitnessAnswers && !slices.ContainsFunc(required, v.present)
}

func (v View) present(name string) bool {
	return slices.Contains(v.Spec.DataNodes(), name) && !slices.Contains(v.LostStandbys, name)
}
