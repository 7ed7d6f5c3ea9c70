package decide

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/wal"
)

func TestAStandbyThatLacksRecycledWALClones(t *testing.T) {
	s := healthy("pg2")
	standby := s.reports["pg2"]
	s.reports["pg1"].Server.Log.Oldest, standby.Server.ReplayDone = 2000, true
	step := s.next("pg2")
	require.Equal(t, action.Stop, step.Do)
	require.NotNil(t, step.Store)

	standby.State, standby.Server.Phase, standby.Server.ReplayDone = *step.Store, report.Stopped, false
	assert.Equal(t, action.Clone, s.next("pg2").Do)
}

func TestAPrimaryWithAnEmptiedWALDirectoryRewindsNobody(t *testing.T) {
	s := healthy("pg2")
	s.reports["pg1"].Server.Log = wal.Log{}
	assert.Empty(t, s.next("pg2").Do)
}

func TestARewindThatCannotBeCompletedEndsInAClone(t *testing.T) {
	rewound := func() *scene {
		s := healthy("pg2").edit(withSet())
		node := s.reports["pg2"]
		node.State.WasPrimary, node.Server.Standby, node.Server.Phase = true, false, report.Stopped
		node.WAL = &wal.Extent{End: node.Server.Position()}
		node.State = *s.next("pg2").Store
		node.State.Rebuilding, node.Server.Standby = false, true
		node.State = *s.next("pg2").Store
		node.Server.Phase = report.Starting
		return s
	}
	requireWait(t, rewound().next("pg2"), "waiting for PostgreSQL")

	for name, log := range map[string]wal.Log{
		"the WAL is recycled":      {Timeline: 1, Oldest: 2000},
		"another node is promoted": {Timeline: 2, Forks: map[uint32]wal.LSN{1: 900}},
	} {
		s := rewound()
		s.reports["pg1"].Server.Log = log
		step := s.next("pg2")
		require.Equal(t, action.Stop, step.Do, name)
		assert.True(t, step.Store.Rebuilding, name)
	}

	s := rewound()
	s.reports["pg2"].Server.Phase = report.Running
	assert.Zero(t, s.next("pg2").Store.Rewound, "a server that answers is complete")
}

func TestABlankWitnessTakesNoOrder(t *testing.T) {
	s := healthy("pg2")
	s.row, s.reports["witness"].State = record.Record{}, report.State{}
	_, err := Pause(s.view("witness"), true)
	assert.ErrorIs(t, err, ErrNoWitness)
}

func TestAMemberThatLostItsDiskKeepsItsFence(t *testing.T) {
	s := healthy("pg2", "pg3")
	blank := s.reports["pg2"]
	blank.State, blank.Server = report.State{}, report.Server{Phase: report.Stopped}
	blank.State = *s.next("pg2").Store
	require.True(t, blank.State.Fenced())

	step := s.next("pg2")
	assert.Equal(t, s.row.Next(), *step.Commit, "a promotion that saw the old disk is made to fail")
	assert.Empty(t, step.Do)
	assert.Equal(t, action.Clone, s.edit(func(r *record.Record) { r.Version++ }).next("pg2").Do)
}

func TestAStandbyThatKeepsDyingIsClonedOnce(t *testing.T) {
	s := healthy("pg2")
	watch, dead := NewWatch(s.spec, "pg2", "id"), s.reports["pg2"].Server
	dead.Phase = report.Stopped
	var actions []action.Name
	for range 2 * futileStarts {
		now := time.Now()
		step := Next(watch.View(Observation{
			Now: now, State: s.reports["pg2"].State, Server: dead, Peers: map[string]Heard[report.Report]{"pg1": {*s.reports["pg1"], now}},
		}))
		watch.Taking(step)
		actions = append(actions, step.Do)
	}
	assert.Equal(t, []action.Name{action.Start, action.Start, action.Start, action.Start, action.Clone, action.Start, action.Start, action.Start}, actions)
}

func TestWALComesFromTheArchiveOnlyToAStandbyThatFollows(t *testing.T) {
	behind := func() *scene {
		s := healthy("pg2")
		s.spec.Backup.Enabled, s.reports["pg1"].Server.Log.Oldest, s.reports["pg2"].Server.ReplayDone = true, 2000, true
		return s
	}
	assert.Equal(t, action.FetchWAL, behind().next("pg2").Do)

	fenced := behind()
	fenced.reports["pg2"].State.Fence = fenced.row.Version
	assert.NotEqual(t, action.FetchWAL, fenced.next("pg2").Do)

	failed := behind().view("pg2")
	failed.FetchFailed = true
	assert.True(t, Next(failed).Store.Rebuilding)
}
