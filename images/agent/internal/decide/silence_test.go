package decide

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"pgkeel/agent/internal/model/report"
)

func TestRepeatedFalseAlarmsLengthenTheDetectionTimeForAWhile(t *testing.T) {
	a := healthy("pg2").watchedBy("pg2", "instant")
	var after []time.Duration
	for range 5 {
		a.pass(2800*time.Millisecond, "pg1", "witness")
		after = append(after, a.pass(time.Second).Detection/time.Millisecond)
	}
	assert.Equal(t, []time.Duration{450, 900, 1800, 2700, 2700}, after)
	assert.Equal(t, report.Alive, a.pass(2*time.Second, "pg1").PrimaryLiveness)

	a.pass(troubleRemembered + time.Second)
	assert.Equal(t, report.Lost, a.pass(500*time.Millisecond, "pg1").PrimaryLiveness)
}

func TestARealLossIsNoFalseAlarm(t *testing.T) {
	a := healthy("pg2").watchedBy("pg2", "instant")
	for _, run := range []string{"a", "b", "c"} {
		a.pass(4*time.Second, "pg1")
		a.pass(time.Second)

		a.pass(time.Second, "pg1")
		a.reports["pg1"].Nonce = run + "-1"
		assert.Equal(t, 450*time.Millisecond, a.pass(time.Second).Detection)
	}
}

func TestAnAgentThatWasHeldUpListensBeforeItJudges(t *testing.T) {
	a := healthy("pg2").watchedBy("pg2", "instant")
	a.now = a.now.Add(time.Second)
	assert.Equal(t, report.Alive, a.look("pg1").PrimaryLiveness)
	assert.Equal(t, report.Lost, a.look("pg1").PrimaryLiveness)
}

func TestOnlyAStandbyThatIsDownIsDroppedWithoutGrace(t *testing.T) {
	stalled := func() *timed {
		a := healthy("pg2").watchedBy("pg1", "instant")
		a.reports["pg1"].Server.Flushed++
		return a
	}
	assert.Equal(t, []string{"pg2"}, stalled().pass(600*time.Millisecond, "pg2").LostStandbys)

	slow := stalled()
	assert.Empty(t, slow.pass(2*time.Second).LostStandbys)
	assert.Equal(t, []string{"pg2"}, slow.pass(1200*time.Millisecond).LostStandbys)
}

func TestACrashIsToldOfBeforeTheUnitHasStopped(t *testing.T) {
	a := healthy("pg2").watchedBy("pg1", "default")
	server := &a.reports["pg1"].Server
	server.Phase = report.Starting
	assert.False(t, a.look().Crashed, "it may only be slow")
	server.Exited = true
	assert.True(t, a.look().Crashed)
	server.Phase, server.Exited = report.Stopped, false
	assert.True(t, a.look().Crashed)
}
