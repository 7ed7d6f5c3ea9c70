package decide

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
)

func withSet(names ...string) func(*record.Record) { return func(r *record.Record) { r.Sync = names } }

func TestAPrimaryStartsClosedAndKeepsItsRequirement(t *testing.T) {
	s := healthy("pg2").lose("witness")
	s.reports["pg1"].Server.Phase = report.Stopped
	v := s.view("pg1")
	v.Informed, v.StoppedCleanly = false, true
	requireWait(t, Next(v), "newer record")

	v.Informed = true
	step := Next(v)
	assert.Equal(t, action.Start, step.Do)
	assert.False(t, step.Store.Admit)
	assert.Equal(t, []string{"pg2"}, step.Store.Required)

	s.reports["pg1"].State, s.reports["pg1"].Server.Phase = *step.Store, report.Running
	v = s.view("pg1")
	v.AdmitLSN = 1001
	requireWait(t, Next(v), "before admitting clients")
	v.AdmitLSN = 1000
	assert.True(t, Next(v).Store.Admit)
}

func TestLooseningFollowsACommit(t *testing.T) {
	step := healthy("pg2").lose("pg2").next("pg1")
	assert.Empty(t, step.Commit.Sync)
	assert.Empty(t, step.Store.Required)

	step = healthy("pg2").lose("pg2").edit(withSet()).next("pg1")
	require.NotNil(t, step.Commit, "also when the set is empty already")

	step = healthy("pg2", "pg3").edit(withSet("pg2")).require("pg1", "pg2").next("pg1")
	assert.Equal(t, []string{"pg2", "pg3"}, step.Commit.Sync)
	assert.Equal(t, []string{"pg2", "pg3"}, step.Store.Required)
}

func TestACutOffPrimaryShutsClientsOut(t *testing.T) {
	s := healthy("pg2").lose("pg2").lose("witness")
	step := s.next("pg1")
	assert.False(t, step.Store.Admit)
	assert.Equal(t, []string{"pg2"}, step.Store.Required)

	s.reports["pg1"].State, s.reports["pg1"].Server.Clients = *step.Store, 3
	assert.Equal(t, action.TerminateSessions, s.next("pg1").Do)
}

func TestStrictDurabilityNeverGoesAlone(t *testing.T) {
	s := healthy("pg2").lose("pg2")
	s.spec.Durability = "strict"
	requireWait(t, s.next("pg1"), "commits are blocked")

	s = healthy("pg2").lose("pg1").fence("pg2", 1000)
	s.spec.Durability = "strict"
	assert.Equal(t, []string{report.Nobody}, s.next("pg2").Store.Required)
}

func TestTheSetIsRecordedOnlyPastABarrier(t *testing.T) {
	for name, s := range map[string]*scene{
		"from empty": healthy("pg2").edit(withSet()).require("pg1"),
		"shrinking":  healthy("pg2", "pg3").lose("pg3"),
	} {
		t.Run(name, func(t *testing.T) {
			step := s.next("pg1")
			require.Nil(t, step.Commit)
			require.Equal(t, []string{"pg2"}, step.Store.Required)

			s.reports["pg1"].State = *step.Store
			assert.Equal(t, action.Reload, s.next("pg1").Do)
			assert.Equal(t, action.Barrier, s.require("pg1", "pg2").next("pg1").Do)

			v := s.view("pg1")
			v.BarrierLSN = 1001
			requireWait(t, Next(v), "to flush past")
			v.BarrierLSN = 1000
			assert.Equal(t, []string{"pg2"}, Next(v).Commit.Sync)
		})
	}
}

func TestABlankPrimaryNeverMakesASecondCluster(t *testing.T) {
	s := healthy("pg2")
	s.reports["pg1"].Server = report.Server{Phase: report.Stopped}
	requireWait(t, s.next("pg1"), "waits for a standby to take over")

	s.edit(func(r *record.Record) { r.SystemID = "" })
	requireWait(t, s.next("pg1"), "no new cluster is made")

	s.reports["pg2"].Server = report.Server{Phase: report.Stopped}
	assert.Equal(t, action.Initialize, s.next("pg1").Do)
}

func TestABlankWitnessIsSeededFromAllDataNodes(t *testing.T) {
	s := healthy("pg2")
	s.row, s.reports["witness"].State = record.Record{}, report.State{}
	assert.Equal(t, action.BeginSeeding, s.next("witness").Do)

	s.reports["witness"].Seeding = "second"
	s.reports["pg1"].State = *s.next("pg1").Store
	requireWait(t, s.next("witness"), "waiting for pg2")

	s.reports["pg2"].State = *s.next("pg2").Store
	s.reports["pg2"].State.Record = s.reports["pg2"].State.Record.Promoting("pg2", record.Failover)
	seed := s.next("witness").Seed
	assert.Equal(t, []any{"pg2", "second", uint64(7)}, []any{seed.Primary, seed.Incarnation, seed.Version})
}

func TestAWitnessBehindANodeIsSeededAgain(t *testing.T) {
	s := healthy("pg2")
	s.reports["pg1"].State.Record.Version++
	assert.Equal(t, action.BeginSeeding, s.next("witness").Do)
}
