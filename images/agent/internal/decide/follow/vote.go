package follow

import (
	"slices"

	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/wal"
)

// A node votes once. A nominee votes for itself first, and the others take up a vote that they hear. It is elected by the
// witness, or by all data nodes. So no two are, and the cutover goes through while any one other node is down.

func (v View) vote() (Step, bool) {
	state := v.own().Following.FollowState
	switch {
	case state.Vote == "":
		heard := v.leadingVote()
		state.Vote, state.Voted = heard.Vote, heard.Voted
		nominated := v.find(func(node report.NodeStatus) bool { return node.Follows() && node.Following.Nominee == v.Name }) != ""
		if state.Vote == "" && nominated && promotable(v.own()) {
			server := v.own().Server
			state.Vote, state.Voted = v.Name, report.Mark{Stanza: state.Stanza, Position: wal.Position{Timeline: server.Log.Timeline, LSN: server.Replayed}}
		}
		return store(state, "the cutover is to make %s the primary", state.Vote), state.Vote != ""
	case state.Vote == v.Name && !state.Elected:
		state.Elected = v.quorum(func(node report.NodeStatus) bool { return node.Follows() && node.Following.Vote == v.Name })
		return store(state, "the other nodes have agreed to the cutover"), state.Elected
	default:
		return Step{}, false
	}
}

func (v View) quorum(counts func(report.NodeStatus) bool) bool {
	return counts(v.Statuses[v.Spec.Witness()]) || !slices.ContainsFunc(v.Spec.DataNodes(), func(name string) bool { return !counts(v.Statuses[name]) })
}

// Vote names the node that a cutover under way is most likely to make the primary.
func (v View) Vote() string { return v.leadingVote().Vote }

func (v View) leadingVote() report.FollowState {
	elected := v.find(func(node report.NodeStatus) bool { return node.Follows() && node.Following.Elected })
	for _, name := range slices.Concat([]string{elected, v.Spec.Witness()}, v.Spec.DataNodes()) {
		if node := v.Statuses[name]; node.Follows() && node.Following.Vote != "" {
			return node.Following.FollowState
		}
	}
	return report.FollowState{}
}

// shortOfVote reports whether the node lacks WAL that the cutover was decided on, as after a new restore.
func shortOfVote(node report.NodeStatus) bool {
	voted, server := node.Following.Voted, node.Server
	if left, known := server.Log.Left(voted.Timeline); known && server.Log.Timeline > voted.Timeline {
		voted.LSN = min(voted.LSN, left) // what a deposed primary wrote beyond the fork was never acknowledged
	}
	return voted.Stanza != node.Following.Stanza || server.Log.Timeline < voted.Timeline || server.Replayed < voted.LSN
}

// HasSeenEnough reports whether the node is to look at the source no more. One that writes on must not keep the elected node replaying for ever.
func HasSeenEnough(node report.NodeStatus) bool {
	return node.Following.Elected && node.Following.Source.Stanza != "" && (node.Server.Writable() || !shortOfVote(node))
}

// Fork is the cutover's, as any node knows it.
func (v View) Fork() *report.Fork {
	if name := v.find(func(node report.NodeStatus) bool { return node.Following != nil && node.Following.Fork != nil }); name != "" {
		return v.Statuses[name].Following.Fork
	}
	return nil
}

// CanStream reports whether a copy whose WAL ends there can go on as a standby of the new primary. The source may have
// given a timeline of its own the same number, so the failover rules could not tell.
func CanStream(fork *report.Fork, stanza string, end wal.Position) bool {
	return fork != nil && fork.Stanza == stanza && end.Timeline < fork.Log.Timeline && fork.Log.Continues(end)
}

// Offered is what the node may replay. Once it has voted for another, it stops where that one stood, and so can stream from it later.
func Offered(name string, node report.NodeStatus) report.Source {
	state, source := node.Following, node.Following.Source
	// A server that starts may need more before it opens.
	if state.Voted.LSN > 0 && state.Vote != name && state.Voted.Stanza == source.Stanza && node.Server.Phase == report.Running {
		source.Last = min(source.Last, source.Log.Segments(state.Voted.LSN-1, state.Voted.LSN-1)[0])
	}
	return source
}
