package decide

import (
	"cmp"
	"fmt"
	"slices"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
)

// failOver runs on a standby that is up. Each member of the set fences itself, and the furthest
// commits its own promotion once all are fenced and have replayed their WAL.
func (v View) failOver() Step {
	rec := v.record()
	switch {
	case v.stoppedForSwitchover():
		return v.takeOver(record.Switchover)
	case v.State.Fenced() && v.anyoneSeesPrimary():
		return v.backOut("%s is back", rec.Primary)
	case v.PrimaryLiveness != report.Lost:
		return Step{}
	case len(rec.Sync) == 0:
		return stuck("%s is lost, and no standby is known to hold all its commits: bring it back, or accept the loss with `pgkeel promote --force`", rec.Primary)
	case !rec.Member(v.Name):
		return wait("%s is lost; only %s may take over", rec.Primary, list(rec.Sync))
	case v.Paused():
		return stuck("%s is lost, and failover is paused: bring it back, or resume failover", rec.Primary)
	case !v.WitnessAnswers:
		return stuck("%s is lost, and so is the witness: bring one of them back", rec.Primary)
	case !v.allLostPrimary():
		return wait("this node has lost %s, but not all others have", rec.Primary)
	default:
		return v.takeOver(record.Failover)
	}
}

func (v View) takeOver(cause record.Cause) Step {
	rec := v.record()
	if !rec.Member(v.Name) {
		return Step{}
	}
	for _, name := range rec.Sync {
		if member, ok := v.ReportOf(name); !ok || !member.HasCompleteCopy() || !member.Server.Standby {
			return stuck("%s is down, and %s may hold commits that no other standby has: bring one of them back, or accept the loss with `pgkeel promote --force`", rec.Primary, name)
		}
	}
	if name := v.notCaughtUp(); name != "" && cause == record.Failover {
		return stuck("%s is down, and %s has not caught up with it since it restarted, so its disk may have lost commits: bring %[1]s back, or accept that with `pgkeel promote --force`", rec.Primary, name)
	}
	if !v.State.Fenced() {
		state := v.State
		state.Fence, state.Upstream = rec.Version, ""
		return store(state, "%s is down: fencing this node for a %s", rec.Primary, cause)
	}
	if v.Server.ReplayBlocked {
		return do(action.UnblockReplay, "a query holds up the replay that the %s waits for", cause)
	}
	for _, name := range rec.Sync {
		if member, _ := v.ReportOf(name); !member.FencedAndReplayed(rec) {
			return wait("waiting for %s to be fenced and to replay its WAL", name)
		}
	}

	winner := slices.MinFunc(rec.Sync, v.furthestFirst)
	switch furthest, _ := v.ReportOf(winner); {
	case cause == record.Switchover && !v.targetHasEverything(winner):
		return v.backOut("%s lacks the primary's last WAL", rec.SwitchoverTo)
	case furthest.Server.ReplayBroken:
		return stuck("%s is down, and %s cannot read the WAL that it has confirmed from %s on: bring %[1]s back, or accept the loss with `pgkeel promote --force`", rec.Primary, winner, furthest.Server.Replayed)
	case winner != v.Name:
		return wait("%s is to take over", winner)
	}
	next := rec.Promoting(v.Name, cause)
	next.Reached = v.Server.Position()
	return v.commit(next, v.promotedState(without(rec.Sync, v.Name)), "every member is fenced, and none is further than this node: taking over from %s", rec.Primary)
}

// notCaughtUp names a member that may have lost commits which the primary still has.
func (v View) notCaughtUp() string {
	if primary, ok := v.primary(); ok && v.cannotServe(primary) != "" {
		return ""
	}
	for _, name := range v.record().Sync {
		if member, _ := v.ReportOf(name); member.Server.Phase == report.Running && !member.CaughtUp() {
			return name
		}
	}
	return ""
}

// promotedState is the state of a node about to be promoted, whose commits wait for those standbys.
func (v View) promotedState(standbys []string) report.State {
	state := v.primaryState()
	state.Unusable, state.Barred = "", v.barsOnReplicas()
	if state.Required = standbys; len(standbys) == 0 && v.Spec.Strict() {
		state.Required = []string{report.Nobody}
	}
	return state
}

// furthestFirst orders fenced members. Among equals, one that can read its WAL wins, and then the target of a switchover.
func (v View) furthestFirst(a, b string) int {
	first, _ := v.ReportOf(a)
	second, _ := v.ReportOf(b)
	tie := v.preference(a, b)
	switch v.record().SwitchoverTo {
	case a:
		tie = -1
	case b:
		tie = 1
	}
	return cmp.Or(second.Server.Position().Compare(first.Server.Position()), falseFirst(first.Server.ReplayBroken, second.Server.ReplayBroken), tie)
}

// allLostPrimary is about need, not safety: one bad link should not cost a failover. A node that
// is stuck in an earlier epoch has no opinion.
func (v View) allLostPrimary() bool {
	if _, ok := v.Peers[v.Spec.Witness()]; !ok {
		return false
	}
	for name, peer := range v.Peers {
		if name != v.record().Primary && !v.Spec.IsReplica(name) && v.sameEpoch(peer) && peer.PrimaryLiveness != report.Lost {
			return false
		}
	}
	return true
}

func (v View) anyoneSeesPrimary() bool {
	return slices.ContainsFunc(without(v.Spec.CoreNodes(), v.record().Primary), func(name string) bool {
		node, ok := v.ReportOf(name)
		return ok && v.sameEpoch(node) && node.PrimaryLiveness == report.Alive
	})
}

// backOut abandons a promotion or a switchover. The higher version lifts the fences, and makes the
// commit of any node that still wants to promote fail.
func (v View) backOut(why string, args ...any) Step {
	next := v.record().Next()
	if next.SwitchoverTo != "" {
		next.SwitchoverTo, next.Abandoned = "", fmt.Sprintf(why, args...)
	}
	return v.commit(next, v.State, "backing out: "+why, args...)
}
