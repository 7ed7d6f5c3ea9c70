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
		state.Vote = v.Vote()
		nominated := v.find(func(node report.NodeStatus) bool { return node.Follows() && node.Following.Nominee == v.Name }) != ""
		if state.Vote == "" && nominated && promotable(v.own()) {
			state.Vote = v.Name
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
func (v View) Vote() string {
	elected := v.find(func(node report.NodeStatus) bool { return node.Follows() && node.Following.Elected })
	for _, name := range slices.Concat([]string{elected, v.Spec.Witness()}, v.Spec.DataNodes()) {
		if node := v.Statuses[name]; node.Follows() && node.Following.Vote != "" {
			return node.Following.Vote
		}
	}
	return ""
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
