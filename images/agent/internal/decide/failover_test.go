package decide

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/wal"
)

func requireWait(t *testing.T, step Step, why string) {
	t.Helper()
	require.True(t, step.Waits(), "it acts: %s", step.Why)
	require.Contains(t, step.Why, why)
}

func TestAHealthyClusterRests(t *testing.T) {
	s := healthy("pg2", "pg3")
	for name := range s.reports {
		assert.Equal(t, Step{}, s.next(name), name)
	}
}

func TestAMemberFencesItselfBeforeItTakesOver(t *testing.T) {
	s := healthy("pg2").lose("pg1")
	fence := s.next("pg2")
	require.Nil(t, fence.Commit)
	assert.True(t, fence.Store.Fenced())
	assert.Empty(t, fence.Store.Upstream)

	s.fence("pg2", 1000).reports["pg2"].Server.ReplayDone = false
	requireWait(t, s.next("pg2"), "to replay its WAL")

	takeover := s.fence("pg2", 1000).next("pg2")
	assert.Equal(t, &record.Record{
		SystemID: "7", Incarnation: "first", Version: 6, Epoch: 2, Primary: "pg2", Cause: record.Failover, Reached: wal.Position{Timeline: 1, LSN: 1000},
	}, takeover.Commit)
	assert.Empty(t, takeover.Store.Required)
}

func TestTheFurthestMemberWinsAndRequiresTheOther(t *testing.T) {
	s := healthy("pg2", "pg3").lose("pg1").fence("pg3", 2000)
	requireWait(t, s.next("pg3"), "waiting for pg2 to be fenced")

	s.fence("pg2", 1500)
	requireWait(t, s.next("pg2"), "pg3 is to take over")
	step := s.next("pg3")
	assert.Equal(t, "pg3", step.Commit.Primary)
	assert.Empty(t, step.Commit.Sync)
	assert.Equal(t, []string{"pg2"}, step.Store.Required)

	s.reports["pg2"].Server.Log.Timeline = 2
	assert.Equal(t, "pg2", s.next("pg2").Commit.Primary, "the timeline counts before the position")
}

func TestNoFailover(t *testing.T) {
	for why, change := range map[string]func(*scene){
		"no standby is known to hold all": func(s *scene) { s.edit(func(r *record.Record) { r.Sync = nil }) },
		"only pg3 may take over":          func(s *scene) { s.edit(func(r *record.Record) { r.Sync = []string{"pg3"} }) },
		"failover is paused":              func(s *scene) { s.reports["witness"].Server.RepmgrPaused = true },
		"so is the witness":               func(s *scene) { s.lose("witness") },
		"not all others have":             func(s *scene) { s.reports["witness"].PrimaryLiveness = report.Alive },
		"pg3 may hold commits":            func(s *scene) { s.lose("pg3") },
		"that no other standby has":       func(s *scene) { s.reports["pg3"].State.Rebuilding = true },
	} {
		t.Run(why, func(t *testing.T) {
			s := healthy("pg2", "pg3").lose("pg1")
			change(s)
			requireWait(t, s.next("pg2"), why)
		})
	}
}

func TestAFenceIsLiftedOnlyByAHigherVersion(t *testing.T) {
	s := healthy("pg2").fence("pg2", 1000)
	s.witnessDown = true
	requireWait(t, s.next("pg2"), "waiting for the witness")

	s.reports["pg2"].Server.Phase = report.Stopped
	assert.Empty(t, s.next("pg2").Store.Upstream, "a restart keeps the fence")

	s.witnessDown, s.reports["pg2"].Server.Phase = false, report.Running
	assert.Equal(t, s.row.Next(), *s.next("pg2").Commit, "the primary is back, so the unchanged record is committed")
	assert.Equal(t, "pg1", s.edit(func(r *record.Record) { r.Version++ }).next("pg2").Store.Upstream)
}

func TestADeposedPrimaryHaltsAndRewinds(t *testing.T) {
	s := healthy("pg2").edit(func(r *record.Record) { *r = r.Promoting("pg2", record.Failover) })
	assert.Equal(t, action.Halt, s.next("pg1").Do)

	s.reports["pg1"].Server.Phase = report.Stopped
	assert.Equal(t, action.InspectWAL, s.next("pg1").Do)
	s.reports["pg1"].WAL = &wal.Extent{End: s.reports["pg1"].Server.Position()}
	requireWait(t, s.next("pg1"), "waiting for pg2 to serve")

	s.reports["pg2"].Server.Standby = false
	step := s.next("pg1")
	assert.Equal(t, action.Rewind, step.Do)
	assert.True(t, step.Store.Rebuilding)

	s.reports["pg1"].State = *step.Store
	assert.Equal(t, action.Clone, s.next("pg1").Do, "a rewind that did not finish")
}

func TestAnotherClustersDataIsLeftAlone(t *testing.T) {
	s := healthy("pg2")
	s.reports["pg2"].Server.SystemID = "8"
	requireWait(t, s.next("pg2"), "holds another cluster")
}

func TestASwitchover(t *testing.T) {
	s := healthy("pg2", "pg3").edit(func(r *record.Record) { r.SwitchoverTo = "pg3" })
	requireWait(t, s.next("pg1"), "waiting for the transactions")

	overdue := s.view("pg1")
	overdue.DrainOverdue = true
	assert.Contains(t, Next(overdue).Commit.Abandoned, "did not end in time")

	for _, node := range s.reports {
		node.PoolerIdle = true
	}
	assert.Equal(t, action.Stop, s.next("pg1").Do)

	s.reports["pg1"].Server.Phase, s.reports["pg1"].Server.ShutdownAt = report.Stopped, 1100
	assert.Contains(t, s.fence("pg2", 1100).fence("pg3", 1100).next("pg3").Commit.Abandoned, "lacks the primary's last WAL")
	assert.Equal(t, "pg3", s.fence("pg2", 1200).fence("pg3", 1200).next("pg3").Commit.Primary)
}

func TestASwitchoverIsCalledOffWhenAnyMemberIsLost(t *testing.T) {
	s := healthy("pg2", "pg3").edit(func(r *record.Record) { r.SwitchoverTo = "pg3" }).lose("pg2")
	step := s.next("pg1")
	require.NotNil(t, step.Commit)
	assert.Equal(t, "pg2 no longer keeps up", step.Commit.Abandoned)
}

func TestOrdersAreChecked(t *testing.T) {
	s := healthy("pg2", "pg3")
	s.reports["pg1"].FitForReads = []string{"pg3"}
	for target, why := range map[string]string{"pg1": "primary already", "witness": "no data node", "pg2": "behind in replay"} {
		_, err := Switchover(s.view("witness"), target)
		assert.ErrorContains(t, err, why)
	}
	step, err := Switchover(s.view("witness"), "")
	require.NoError(t, err)
	assert.Equal(t, "pg3", step.Commit.SwitchoverTo)

	_, err = Force(s.view("pg2"))
	require.ErrorContains(t, err, "use `pgkeel switchover`")
	step, err = Force(s.lose("pg1").lose("witness").view("pg2"))
	require.NoError(t, err)
	assert.Equal(t, step.Store.Record.Epoch, step.Store.Record.Forced)
	assert.Greater(t, step.Store.Record.Version, uint64(forcedLeap))
}
