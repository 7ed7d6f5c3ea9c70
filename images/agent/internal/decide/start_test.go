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

func endingAt(lsn wal.LSN) *wal.Extent {
	return &wal.Extent{End: wal.Position{Timeline: 1, LSN: lsn}, Begun: lsn}
}

// rebooted has a stopped primary whose WAL ends there, beside a standby of the first release that ends at 1000.
func rebooted(end wal.LSN) *scene {
	s := healthy("pg2")
	primary := s.reports["pg1"]
	primary.Server.Phase, primary.Nonce, primary.WAL = report.Stopped, "second", endingAt(end)
	s.reports["pg2"].Server.Streaming = false
	return s
}

func TestAnOlderAgentsPositionStandsInForItsAnswer(t *testing.T) {
	assert.Equal(t, action.Start, rebooted(1000).next("pg1").Do)
	assert.Contains(t, rebooted(999).next("pg1").Store.Unusable, "pg2 has more")

	s := rebooted(1000)
	s.reports["pg2"].Server.Streaming = true
	requireWait(t, s.next("pg1"), "to tell where its WAL ends")
}

func TestAnAnswerToAnEarlierStopDoesNotCount(t *testing.T) {
	s := rebooted(1000)
	standby := s.reports["pg2"]
	standby.Nonce, standby.Heard, standby.WAL = "its own", map[string]string{"pg1": "first"}, endingAt(1000)
	requireWait(t, s.next("pg1"), "to tell where its WAL ends")

	standby.Heard["pg1"] = "second"
	assert.Equal(t, action.Start, s.next("pg1").Do)
}

func TestAForcedPrimaryStartsAloneAndBarsTheStandby(t *testing.T) {
	s := rebooted(900).lose("pg2")
	s.reports["pg1"].WAL.Damaged = true
	require.True(t, s.next("pg1").Stuck)

	force, err := Force(s.view("pg1"))
	require.NoError(t, err)
	s.reports["pg1"].State = *force.Store
	start := s.edit(func(r *record.Record) { *r = *force.Commit }).next("pg1")
	assert.Equal(t, action.Start, start.Do)
	assert.Equal(t, map[string]wal.Position{"pg2": endingAt(900).End}, start.Store.Barred)
}

func TestACopyFromBeforeAForcedPromotionIsKept(t *testing.T) {
	s := healthy("pg2").edit(func(r *record.Record) { r.Forced = 1 })
	assert.Equal(t, "pg1 was promoted by force", s.next("pg2").Store.Keep)
}

func TestAPrimaryThatStoppedForASwitchoverDoesNotWaitForASilentTarget(t *testing.T) {
	s := healthy("pg2").edit(func(r *record.Record) { r.SwitchoverTo = "pg2" })
	s.reports["pg1"].Server.Phase = report.Stopped
	requireWait(t, s.next("pg1"), "stopped for the switchover")
	assert.Equal(t, "pg2 went silent", s.lose("pg2").next("pg1").Commit.Abandoned)
}

func TestOnlyAStopThatTheAgentHasSeenCountsAsClean(t *testing.T) {
	s := healthy("pg2")
	running, stopped := s.reports["pg1"].Server, s.reports["pg1"].Server
	stopped.Phase, stopped.ShutdownAt = report.Stopped, 1000
	look := func(w *Watch, server report.Server) View {
		return w.View(Observation{Now: time.Now(), State: s.reports["pg1"].State, Server: server})
	}
	assert.False(t, look(NewWatch(s.spec, "pg1", "id"), stopped).StoppedCleanly, "it may be a snapshot")

	watch := NewWatch(s.spec, "pg1", "id")
	look(watch, running)
	assert.True(t, look(watch, stopped).StoppedCleanly)
}
