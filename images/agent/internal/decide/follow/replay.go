package follow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/wal"
)

// replay runs on a data node.
func (v View) replay() Step {
	own := v.own()
	state, server := own.Following, own.Server
	if state.Fork != nil && !server.Damaged {
		return do(TakeOver, "this node has been promoted")
	}
	if server.Unreadable != "" && !server.Damaged {
		return stuck("%s", server.Unreadable)
	}
	if why := unusable(own); why != "" {
		if server.Phase != report.Stopped {
			return do(action.Halt, "%s", why)
		} else if !restorable(state.Source) {
			return wait("%s; waiting for a backup of the source", why)
		}
		return do(Restore, "%s", why)
	}
	chosen := state.Vote == v.Name
	short := chosen && server.Standby && shortOfVote(own)
	// The operator has accepted the chosen node's data as it was at the vote.
	why, cured := Hindrance(own)
	if cured && (!chosen || state.Dying || short && server.ReplayDone) {
		// Until its turn, a node goes on trying the copy that it has.
		if step := v.restoreInTurn(why); step.Do == Restore || server.Phase != report.Stopped {
			return step
		}
	}
	switch {
	case server.Phase == report.Stopped:
		return do(action.Start, "PostgreSQL is not running")
	case server.Phase == report.Starting:
		return wait("waiting for PostgreSQL to answer")
	case len(server.PendingRestart) > 0:
		return v.inTurn(do(action.Stop, "restarting to use the new %s", strings.Join(server.PendingRestart, ", ")))
	case state.Elected && server.Standby && (!Settled(own, state.Source) || short && !server.ReplayDone):
		return wait("replaying the rest of the archive before the cutover")
	case state.Elected && short:
		return stuck("the cutover needs stanza %s up to %s, which this node had at the vote and has no longer: %s",
			state.Voted.Stanza, state.Voted.Position, cmp.Or(why, "the archive that it follows does not have that"))
	case state.Elected:
		return do(action.Promote, "the cutover has chosen this node")
	case chosen:
		return stuck("the cutover waits for the witness, or for all data nodes")
	default:
		return Step{}
	}
}

// unusable says why the node's data must serve nobody.
func unusable(node report.NodeStatus) string {
	switch state, server := node.Following, node.Server; {
	case state.Stanza == "" || !server.HasData():
		return "this node has no copy of the source"
	case server.Damaged:
		return "this node's data is damaged (" + server.Unreadable + ")"
	case !server.Standby && !state.Elected:
		return "this node was promoted without a cutover"
	default:
		return ""
	}
}

func restorable(source report.Source) bool { return source.Error == "" && source.Backup != "" }

// OnCourse reports whether the source's archive goes on from the node's data.
func OnCourse(node report.NodeStatus) bool {
	source, own := node.Following.Source, node.Server.Log
	switch {
	case source.Stanza == "" || source.Stanza != node.Following.Stanza:
		return false
	case own.Timeline == source.Log.Timeline:
		return own.Begin() == source.Log.Begin() || len(own.Forks) == 0 || len(source.Log.Forks) == 0
	default:
		return own.Timeline == 0 || source.Log.Continues(wal.Position{Timeline: own.Timeline, LSN: node.Server.Replayed})
	}
}

// Hindrance says what keeps a node from replaying more, and whether a new restore would get it past that.
func Hindrance(node report.NodeStatus) (why string, cured bool) {
	state := node.Following
	source, fetch := state.Source, state.Fetch
	newer := restorable(source) && source.Backup != state.Backup
	switch {
	case source.Error != "":
		return source.Error, false
	case state.Stanza == "" || source.Stanza == "":
		return "", false
	case source.Stanza != state.Stanza:
		return fmt.Sprintf("this node's data is from stanza %s, and not %s", state.Stanza, source.Stanza), restorable(source)
	case !OnCourse(node):
		return fmt.Sprintf("the source has gone on to timeline %d, which does not lead on from this node's %s",
			source.Log.Timeline, node.Server.Position()), restorable(source)
	case state.Dying:
		return "PostgreSQL stops right after it starts; see `journalctl -u pgkeel-postgresql`", newer
	case fetch.Error != "":
		return fmt.Sprintf("the source's archive does not deliver %s: %s", fetch.Failed, fetch.Error), newer && past(source, fetch.Failed)
	case fetch.Failed != "" && newer && past(source, fetch.Failed):
		return fmt.Sprintf("%s has expired from the source's archive, or never reached it", fetch.Failed), true
	case fetch.Failed != "":
		return fmt.Sprintf("%s is missing from the source's archive, and no backup is newer: run `pgkeel backup` on the source", fetch.Failed), false
	case source.Successor != "":
		return fmt.Sprintf("the source has left stanza %s for %s, as after a forced promotion or a new passphrase: set restore_from.stanza to that",
			source.Stanza, source.Successor), false
	default:
		return "", false
	}
}

func past(source report.Source, segment string) bool {
	return wal.StartOf(source.BackupStart) > wal.StartOf(segment)
}

// Reached reports whether the node has replayed all that the archive had at that look. The last record may end in a later segment.
func Reached(node report.NodeStatus, source report.Source) bool {
	server, done := node.Server, node.Following.Fetch.Done
	return source.Last != "" && source.Stanza == node.Following.Stanza && server.Log.Timeline >= wal.TimelineOf(source.Last) &&
		(server.Replayed >= source.End() || server.ReplayDone && wal.StartOf(done) >= wal.StartOf(source.Last))
}

// Settled reports whether the node has replayed as much of that as it can.
func Settled(node report.NodeStatus, source report.Source) bool {
	why, _ := Hindrance(node)
	return why != "" || Reached(node, source)
}

func serves(node report.NodeStatus) bool { return promotable(node) && !node.Following.Dying }

// restoreInTurn gives up this node's copy only while another node is known to keep one. The bucket may be gone before the restore ends.
func (v View) restoreInTurn(why string) Step {
	others := func(meets func(report.NodeStatus) bool) bool {
		return slices.ContainsFunc(v.Spec.DataNodesBut(v.Name), func(name string) bool { return meets(v.Statuses[name]) })
	}
	keeps := func(node report.NodeStatus) bool { return node.Follows() && node.Busy == "" && unusable(node) == "" }
	step := do(Restore, "%s", why)
	switch held := v.inTurn(step); {
	case serves(v.own()) && held.Do == "":
		return held
	case others(serves):
		return step
	// What stops PostgreSQL everywhere may stop it on the backup too, so one node tries that for all.
	case v.own().Following.Dying && v.Name == v.Spec.DataNodes()[0] && others(keeps):
		return step
	default:
		return wait("%s, but this node keeps its copy until another one serves reads", why)
	}
}

// inTurn holds a step back that ends this node's reads, while another node's are interrupted or about to be.
func (v View) inTurn(step Step) Step {
	if v.own().Following.Elected {
		return step
	}
	for _, name := range v.Spec.DataNodesBut(v.Name) {
		node := v.Statuses[name]
		if !node.Follows() {
			continue
		}
		why, cured := Hindrance(node)
		// A restart is brief, and does not wait for a node that may never come back.
		away := (node.Busy != "" || node.Server.Phase != report.Running) && (step.Do == Restore || why == "")
		first := name < v.Name && node.Server.Phase == report.Running && (cured || len(node.Server.PendingRestart) > 0)
		if away || first {
			return wait("%s, but it is the turn of %s", step.Why, name)
		}
	}
	return step
}
