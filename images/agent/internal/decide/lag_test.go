package decide

import (
	"testing"
	"time"

	"pgkeel/agent/internal/model/report"

	"github.com/stretchr/testify/assert"
)

// idleFor shows the primary an idle sender to pg2 every 250 ms, and returns its last view.
func idleFor(span time.Duration, replies, agentAnswers bool) (v View) {
	s, began := healthy("pg2"), time.Now()
	watch, primary := NewWatch(s.spec, "pg1", "id"), s.reports["pg1"]
	agent := Heard[report.Report]{Value: *s.reports["pg2"], At: began}
	for passed := time.Duration(0); passed <= span; passed += 250 * time.Millisecond {
		sender := primary.Server.Senders["pg2"]
		if replies {
			sender.Reply = int64(passed / time.Second)
		}
		if agentAnswers {
			agent.At = began.Add(passed)
		}
		primary.Server.Senders["pg2"] = sender
		v = watch.View(Observation{
			Now: began.Add(passed), State: primary.State, Server: primary.Server, Peers: map[string]Heard[report.Report]{"pg2": agent},
		})
	}
	return v
}

func TestADeadStandbyIsGoneBeforeACommitWaitsForIt(t *testing.T) {
	assert.Empty(t, idleFor(2750*time.Millisecond, false, false).LostStandbys)

	v := idleFor(3*time.Second, false, false)
	assert.Equal(t, []string{"pg2"}, v.LostStandbys)
	assert.Empty(t, v.SyncCandidates)
}

func TestEitherSignOfLifeKeepsAnIdleStandby(t *testing.T) {
	for sign, v := range map[string]View{"its replies": idleFor(time.Minute, true, false), "its agent": idleFor(time.Minute, false, true)} {
		assert.Empty(t, v.LostStandbys, sign)
		assert.Equal(t, []string{"pg2"}, v.SyncCandidates, sign)
	}
}
