package decide

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
)

// withReplicas has pg2 as the only standby.
func withReplicas(names ...string) *scene {
	s := healthy(append([]string{"pg2"}, names...)...).require("pg1", "pg2").edit(func(r *record.Record) { r.Sync = []string{"pg2"} })
	for _, name := range names {
		s.spec.Nodes[name] = spec.Node{Kind: "replica"}
	}
	return s
}

func TestAReplicaIsFitForReadsAndNoCandidateForTheSyncSet(t *testing.T) {
	v := withReplicas("r1").watchedBy("pg1", "default").look()
	assert.Equal(t, []string{"pg2", "r1"}, v.FitForReads)
	assert.Equal(t, []string{"pg2"}, v.SyncCandidates)
}

func TestARestartedAgentKeepsTheReadsWhereTheyAre(t *testing.T) {
	s := withReplicas("r1")
	s.reports["pg1"].Server.Flushed += 100
	a := &timed{scene: s, name: "pg1", watch: NewWatch(s.spec, "pg1", "id"), now: time.Now()}
	assert.Equal(t, []string{"pg2", "r1"}, a.look("pg2", "r1", "witness").Routes.Replicas)
	assert.Empty(t, a.pass(2*time.Second, "pg2", "r1", "witness").Routes.Replicas)
}

func TestAReplicaThatLeavesKeepsItsSessionsForAMoment(t *testing.T) {
	a := withReplicas("r1").watchedBy("witness", "default")
	a.reports["r1"].Leaving = true
	routes := a.look().Routes
	assert.Equal(t, [][]string{{"pg2"}, {"r1"}}, [][]string{routes.Replicas, routes.Leaving})
	routes = a.pass(DrainLimit).Routes
	assert.Empty(t, routes.Leaving)
	assert.Contains(t, routes.Alive, "r1")
}

func TestReplicasRestartInTurnAndWaitForNeitherForever(t *testing.T) {
	s := withReplicas("r1", "r2")
	for _, name := range s.spec.Replicas() {
		s.reports[name].Server.PendingRestart, s.reports[name].Server.Clients = []string{"shared_buffers"}, 1
	}
	first, second := s.watchedBy("r1", "default"), s.watchedBy("r2", "default")
	assert.True(t, first.look().Leaving)
	assert.False(t, second.pass(ReadsLimit).Leaving)
	assert.True(t, second.pass(ReadsLimit).Leaving)

	assert.False(t, first.pass(ReadsLimit/2).ReadsEnded)
	assert.Equal(t, action.Stop, Next(first.pass(ReadsLimit/2)).Do)
}

func TestAReplicaIsClonedOnlyOnceThePrimaryHasTheSendersForIt(t *testing.T) {
	s := withReplicas("r1")
	s.reports["r1"].Server = report.Server{Phase: report.Stopped}
	assert.Equal(t, action.Clone, s.next("r1").Do)
	s.reports["pg1"].Server.PendingRestart = []string{"max_wal_senders"}
	assert.True(t, s.next("r1").Waits())
}
