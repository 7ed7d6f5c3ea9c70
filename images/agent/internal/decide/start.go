package decide

import (
	"fmt"
	"maps"
	"slices"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/wal"
)

// start keeps the last synchronous setting. If the node was deposed without knowing, its standbys
// have left it, so it acknowledges nothing.
func (v View) start() Step {
	rec := v.record()
	silent := slices.DeleteFunc(slices.Clone(rec.Sync), v.answers)
	switch {
	case !v.Informed:
		return wait("asking the witness and the peers for a newer record")
	case rec.Restarting():
	case rec.SwitchoverTo != "" && len(silent) > 0 && v.upToDate():
		return v.backOut("%s went silent", list(silent))
	case rec.SwitchoverTo != "" && !v.SwitchoverOverdue:
		return wait("stopped for the switchover to %s", rec.SwitchoverTo)
	case rec.SwitchoverTo != "" && v.upToDate():
		return v.backOut("%s has not taken over in time", rec.SwitchoverTo)
	case v.Crashed && len(rec.Sync) > 0 && v.WitnessAnswers && !v.Paused():
		return wait("PostgreSQL has died; a standby can take over sooner than it recovers")
	}
	state := v.primaryState()
	state.Admit = false
	if !v.StoppedCleanly {
		if step := v.checkWAL(); step.Why != "" {
			return step
		}
		state.Barred = v.barUnheard()
	}
	return store(state, "the newest record to be had names this node as primary").then(action.Start)
}

// checkWAL holds the primary's WAL against all that others know of it. It comes before the start: a server that
// has lost the end of its WAL writes other commits at the same positions, and then no position shows the loss.
func (v View) checkWAL() Step {
	rec := v.record()
	forced := rec.Cause == record.Force && rec.Reached == wal.Position{} && len(rec.Sync) == 0
	if step := v.awaitStandbys(); step.Why != "" && !forced {
		return step
	}
	if v.WAL == nil {
		return do(action.InspectWAL, "PostgreSQL was not seen to stop cleanly")
	}
	if state := v.State; !forced {
		if state.Unusable = v.faultOfWAL(); state.Unusable != "" {
			return store(state, "this node %s", state.Unusable)
		}
	}
	return Step{}
}

func (v View) awaitStandbys() Step {
	rec, standbys := v.record(), without(v.Spec.DataNodes(), v.Name)
	for _, name := range standbys {
		switch {
		case v.hasTold(name):
		case rec.Member(name) && !v.answers(name):
			return stuck("%s does not answer, and may hold commits that this node has lost: bring it back, or accept that with `pgkeel promote --force` on %s", name, v.Name)
		case rec.Member(name) || v.answers(name) && !v.AskedLongEnough:
			return wait("waiting for %s to tell where its WAL ends", name)
		case !v.upToDate():
			// A disk that was rolled back brings an old record with it.
			return stuck("neither the witness nor %s confirms this node's record: bring one of them back", name)
		}
	}
	return Step{}
}

// faultOfWAL says why the primary must not go on from its WAL.
func (v View) faultOfWAL() string {
	rec, end := v.record(), v.WAL.End
	if v.WAL.Damaged {
		return fmt.Sprintf("has damaged WAL at %s", end)
	}
	if begun := (wal.Position{Timeline: end.Timeline, LSN: v.WAL.Begun}); begun.Compare(rec.Reached) < 0 {
		return fmt.Sprintf("has lost WAL: it had reached %s, and now ends at %s", rec.Reached, end)
	}
	for _, name := range without(v.Spec.DataNodes(), v.Name) {
		standby := v.Peers[name]
		switch theirs := v.EndOfWAL(name); {
		case !v.hasTold(name) || !v.mayHoldCommits(standby):
		case theirs.Compare(v.goesOnFrom()) > 0:
			return fmt.Sprintf("has lost WAL: it ends at %s, and %s has more, up to %s", end, name, theirs)
		case v.Unrecoverable && theirs == end && rec.Member(name) && standby.Server.Phase == report.Running:
			return fmt.Sprintf("fails to start again and again, while %s runs with the same WAL", name)
		}
	}
	return ""
}

// goesOnFrom is the position past which only this primary has written. Before a promotion that is the
// next timeline, since a standby outside the sync set may have more of the present one.
func (v View) goesOnFrom() wal.Position {
	if v.Server.Standby {
		return wal.Position{Timeline: v.WAL.End.Timeline + 1}
	}
	return v.WAL.End
}

// barUnheard bars each standby and read replica that is not known to end within this primary's WAL. PostgreSQL would let it
// stream by its position alone.
func (v View) barUnheard() map[string]wal.Position {
	barred := map[string]wal.Position{}
	for _, name := range without(v.Spec.Copies(), v.Name) {
		if !v.endsBy(name, v.goesOnFrom()) {
			barred[name] = v.goesOnFrom()
		}
	}
	// An earlier bar has the earlier position.
	maps.Copy(barred, v.State.Barred)
	return barred
}

// cleared names a barred standby that has shown that it may stream.
func (v View) cleared() string {
	for _, name := range slices.Sorted(maps.Keys(v.State.Barred)) {
		if _, listed := v.Spec.Nodes[name]; !listed || v.endsBy(name, v.State.Barred[name]) {
			return name
		}
	}
	return ""
}

func (v View) unbar(name string) Step {
	state := v.State
	state.Barred = maps.Clone(state.Barred)
	delete(state.Barred, name)
	return store(state, "%s has no WAL that this node has lost: letting it stream", name)
}
