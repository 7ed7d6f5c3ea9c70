package decide

import (
	"fmt"
	"slices"
	"strings"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/report"
)

// Maintenance is whatever a node has to stop its server for. The nodes take turns by the record's token,
// the standbys first. No timer takes the token away, so a change that breaks one node reaches no other.

// due says what the node has to stop for, in words that follow "to". It is empty if there is nothing.
func (v View) due(r report.Report) string {
	switch {
	case r.Draining:
		return "give up its machine"
	case r.Server.Phase != report.Running:
		return ""
	case r.Repair != "":
		return "be repaired"
	case len(r.Server.PendingRestart) > 0:
		return "use the new " + strings.Join(r.Server.PendingRestart, ", ")
	case r.Server.Checksums != v.Spec.DataChecksums:
		return "change data_checksums"
	default:
		return ""
	}
}

func (v View) holdsToken() bool { return v.record().Token == v.Name }

// Drained reports whether the node's machine can go without a failover or a stall of commits.
func (v View) Drained(name string) bool {
	node, _ := v.ReportOf(name)
	rec := v.record()
	itsTurn := rec.Token == name && rec.Primary != name || v.Spec.IsReplica(name)
	return node.Draining && (name == v.Spec.Witness() || itsTurn && node.Server.Phase == report.Stopped)
}

// leaving reports whether that standby waits to be dropped, so that no commit stalls while it is down.
func (v View) leaving(name string) bool {
	return v.record().Token == name && v.due(v.Peers[name]) != "" && !v.indispensable(name)
}

func (v View) indispensable(name string) bool {
	return v.Spec.Strict() && slices.Equal(v.record().Sync, []string{name})
}

// obstacle says why this node may not begin its maintenance now, in words that follow "but".
func (v View) obstacle() string {
	rec := v.record()
	switch {
	case rec.Token != "" && !v.holdsToken():
		return "it is the turn of " + rec.Token
	case !v.upToDate():
		return "the witness has not confirmed the record"
	}
	for _, name := range without(v.Spec.CoreNodes(), v.Name) {
		peer, answers := v.Peers[name]
		standby := name != rec.Primary && name != v.Spec.Witness()
		switch {
		case !answers:
			return name + " does not answer"
		case peer.Digest != v.Digest && !v.Draining: // a new machine may be what lets a node take the spec
			return name + " has another spec"
		case standby && (!rec.Member(name) || !peer.Server.Streaming):
			return name + " is not a synchronous standby"
		case standby && rec.Primary == v.Name && v.due(peer) != "":
			return name + " goes first"
		case name == v.Spec.Witness() && peer.Draining:
			return "the witness is drained"
		}
	}
	return ""
}

func (v View) passToken(to, why string, args ...any) Step {
	next := v.record().Next()
	next.Token = to
	return v.commit(next, v.State, why, args...)
}

// stoppedForMaintenance runs on a node that has stopped: a standby that holds the token, or a read replica.
func (v View) stoppedForMaintenance() (Step, bool) {
	switch {
	case v.Draining:
		return wait("drained: replace its machine, or run `pgkeel drain --cancel`"), true
	case v.HasCompleteCopy() && v.Repair == action.RepairPages:
		return do(action.RepairPages, "some of this node's pages are damaged"), true
	case v.HasCompleteCopy() && v.Server.Clean && v.Server.Checksums != v.Spec.DataChecksums:
		return do(action.Checksum, "data_checksums is to be %t", v.Spec.DataChecksums), true
	default:
		return Step{}, false
	}
}

// maintainStandby runs on a standby that follows the primary, and has nothing else to do.
func (v View) maintainStandby() Step {
	due := v.due(v.Report)
	switch obstacle := v.obstacle(); {
	case due == "" && v.holdsToken() && v.Server.Streaming:
		return v.passToken("", "streaming again: returning the maintenance token").routine()
	case due == "":
		return Step{}
	case !v.holdsToken() && obstacle != "":
		return wait("has to stop to %s, but %s", due, obstacle)
	case !v.holdsToken():
		return v.passToken(v.Name, "taking the maintenance token to %s", due)
	case v.record().Member(v.Name) && !v.indispensable(v.Name):
		return wait("waiting to be dropped from the sync set")
	default:
		return do(action.Stop, "it is this node's turn to %s", due)
	}
}

// maintainPrimary runs on a primary that has nothing else to do.
func (v View) maintainPrimary() Step {
	rec, due, obstacle := v.record(), v.due(v.Report), v.obstacle()
	if obstacle == "" && v.InBackoff {
		obstacle = fmt.Sprintf("its last try was called off (%s), and the next is within a minute", rec.Abandoned)
	}
	switch {
	case rec.Token != "" && !slices.Contains(v.Spec.Names(), rec.Token):
		return v.passToken("", "%s has left the cluster: taking its maintenance token away", rec.Token)
	case v.holdsToken() && (due == "" || obstacle != ""):
		return v.passToken("", "returning the maintenance token").routine()
	case due == "":
		return Step{}
	case obstacle != "":
		return wait("has to stop to %s, but %s", due, obstacle)
	case !v.holdsToken():
		// The barrier's checkpoint shortens the one for which clients will wait.
		return v.passToken(v.Name, "taking the maintenance token to %s", due).then(action.Barrier)
	case v.Busy == action.Barrier:
		return wait("waiting for a checkpoint")
	case v.Server.LowersLimit && !v.Draining:
		// A standby cannot run with less than its primary, so no switchover would ever lower a limit.
		next := rec.Next()
		next.SwitchoverTo, next.Abandoned = v.Name, ""
		return v.commit(next, v.State, "restarting in place to %s", due)
	}
	step, err := Switchover(v, "")
	if err != nil {
		return wait("has to stop to %s, but %v", due, err)
	}
	return step
}
