package follow

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"pgkeel/agent/internal/model/report"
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
