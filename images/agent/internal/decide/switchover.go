package decide

import (
	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/report"
)

// switchOver runs on a primary while the record asks for a switchover.
func (v View) switchOver() Step {
	target := v.record().SwitchoverTo
	if v.record().Restarting() && !v.Server.LowersLimit {
		next := v.record().Next()
		next.SwitchoverTo = ""
		return v.commit(next, v.State, "the restart is done: letting the clients go on")
	}
	// The takeover needs every member, so without one the primary would stop for nothing.
	for _, name := range without(union(v.record().Sync, []string{target}), v.Name) {
		if !v.record().Member(name) || !v.present(name) {
			return v.backOut("%s no longer keeps up", name)
		}
	}
	for _, name := range v.Spec.CoreNodes() {
		node, ok := v.ReportOf(name)
		if !ok || node.PoolerIdle && node.State.Record.Equal(v.record()) {
			continue
		}
		if v.DrainOverdue {
			return v.backOut("a transaction through the pooler on %s did not end in time", name)
		}
		return wait("waiting for the transactions through the pooler on %s to end", name)
	}
	return do(action.Stop, "the poolers hold their clients: stopping for the %s", v.record().DescribeSwitchover())
}

// stoppedForSwitchover reports whether the primary has stopped cleanly for a switchover. Once the target has the
// shutdown checkpoint, nobody waits for the rest, which includes the archiver's last upload.
func (v View) stoppedForSwitchover() bool {
	primary, ok := v.primary()
	rec := v.record()
	stopped := primary.Server.Phase == report.Stopped || primary.Stopping && v.targetHasEverything(rec.SwitchoverTo)
	return ok && rec.SwitchoverTo != "" && !rec.Restarting() && primary.State.Record.Equal(rec) && stopped && primary.Server.ShutdownAt != 0
}

func (v View) targetHasEverything(winner string) bool {
	primary, _ := v.primary()
	target, _ := v.ReportOf(winner)
	return winner == v.record().SwitchoverTo && target.Server.Flushed > primary.Server.ShutdownAt && !target.Server.ReplayBroken
}
