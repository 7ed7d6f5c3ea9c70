package follow

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/wal"
)

// election has nodes that step in any order, on any of the others' reports, however old.
type election struct {
	View
	random *rand.Rand
	// history has each node's states, the latest last.
	history map[string][]report.FollowState
}

func (e election) step(name, nominee string, hears func(other string) (age int, answers bool)) {
	e.Name, e.Statuses = name, report.NodeStatuses{}
	for _, other := range e.Spec.Names() {
		age, answers := 0, true
		if other != name {
			age, answers = hears(other)
		}
		if states := e.history[other]; answers {
			status := caughtUp()
			status.Following.FollowState, status.Following.Nominee = states[max(len(states)-1-age, 0)], nominee
			e.Statuses[other] = status
		}
	}
	if next := Next(e.View).Store; next != nil {
		e.history[name] = append(e.history[name], *next)
	}
}

func (e election) elected() (names []string) {
	for name, states := range e.history {
		if states[len(states)-1].Elected {
			names = append(names, name)
		}
	}
	return names
}

func TestCutoversThatCrossElectExactlyOneNode(t *testing.T) {
	var split int
	for seed := range uint64(3000) {
		e := election{View{Spec: cluster([]string{"pg1", "pg2", "pg3"}[:2+seed%2]...), Informed: true}, rand.New(rand.NewPCG(seed, 0)), map[string][]report.FollowState{}}
		names, dataNodes := e.Spec.Names(), e.Spec.DataNodes()
		for _, name := range names {
			e.history[name] = []report.FollowState{caughtUp().Following.FollowState}
		}
		for range 30 {
			e.step(names[e.random.IntN(len(names))], dataNodes[e.random.IntN(len(dataNodes))], func(string) (int, bool) { return e.random.IntN(3), e.random.IntN(2) == 0 })
			require.LessOrEqual(t, len(e.elected()), 1, "seed %d", seed)
		}
		for range 3 {
			for _, name := range names {
				e.step(name, "pg1", func(string) (int, bool) { return 0, true })
			}
		}
		require.Len(t, e.elected(), 1, "seed %d", seed)
		if e.history["pg1"][1].Vote != e.history["pg2"][1].Vote {
			split++
		}
	}
	require.Greater(t, split, 100, "the votes were hardly ever split")
}

func TestTheVotedPositionOutlastsTheNomineesDisk(t *testing.T) {
	own := Next(view(func(s *scene) { s.witness.Following.Nominee = "pg2" })).Store
	require.Equal(t, endOfArchive, own.Voted)
	heard := Next(view(func(s *scene) {
		blank(s.pg2)
		s.pg2.Following.Joined, s.witness.Following.FollowState = true, *own
	})).Store
	require.Equal(t, endOfArchive, heard.Voted)
}

func TestNoNodeIsPromotedShortOfTheVote(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*report.NodeStatus)
		do     action.Name
		stuck  bool
	}{
		"the bucket is gone":    {func(n *report.NodeStatus) { n.Following.Source.Error = "no route" }, "", true},
		"it replays without it": {func(n *report.NodeStatus) { n.Following.Source.Error, n.Server.ReplayDone = "no route", false }, "", false},
		"a fetch fails":         {func(n *report.NodeStatus) { n.Following.Fetch = report.Fetch{Failed: segment(1, 4), Error: "503"} }, "", true},
		"the archive is short":  {func(n *report.NodeStatus) { n.Following.Source.Last = segment(1, 3) }, "", true},
		"another stanza": {func(n *report.NodeStatus) {
			n.Server.Replayed, n.Following.Voted.Stanza = endOfArchive.LSN, "bbbbbbbb"
		}, "", true},
		"a newer backup helps": {func(n *report.NodeStatus) {
			n.Following.Fetch.Failed, n.Following.Source.Backup, n.Following.Source.BackupStart = segment(1, 4), "second", segment(1, 7)
		}, Restore, false},
		"it has got there": {func(n *report.NodeStatus) { n.Server.Replayed, n.Following.Source.Error = endOfArchive.LSN, "no route" }, action.Promote, false},
		"the rest was a deposed primary's": {func(n *report.NodeStatus) {
			forkIn(3, n)
			n.Server.Log, n.Following.Source.Last = n.Following.Source.Log, segment(2, 3)
		}, action.Promote, false},
	} {
		v := view(func(s *scene) {
			elect(s.pg2)
			s.pg2.Server.Replayed, s.pg2.Server.ReplayDone = 4*wal.SegmentSize, true
			c.change(s.pg2)
		})
		step := Next(v)
		assert.Equal(t, c.do, step.Do, "%s: %s", name, step.Why)
		assert.Equal(t, c.stuck, step.Stuck, name)
		assert.Equal(t, c.do == action.Promote, HasSeenEnough(v.own()), name)
	}
}

func TestTheOtherNodesReplayNoFurtherThanTheVote(t *testing.T) {
	node := caughtUp()
	node.Following.Source.Last = segment(1, 12)
	assert.Equal(t, segment(1, 12), Offered("pg1", node).Last)
	node.Following.Vote, node.Following.Voted = "pg2", endOfArchive
	assert.Equal(t, segment(1, 8), Offered("pg1", node).Last)
	assert.Equal(t, segment(1, 12), Offered("pg2", node).Last)
	node.Following.Source.Last = segment(1, 6)
	assert.Equal(t, segment(1, 6), Offered("pg1", node).Last)
}
