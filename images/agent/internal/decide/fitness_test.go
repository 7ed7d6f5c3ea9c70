package decide

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"pgkeel/agent/internal/model/report"
)

// probed is a primary whose agent looks once a second.
type probed struct {
	watch *Watch
	o     Observation
}

func newProbed() *probed {
	s := healthy("pg2")
	p := &probed{NewWatch(s.spec, "pg1", "id"), Observation{Now: time.Now(), State: s.reports["pg1"].State, Server: s.reports["pg1"].Server}}
	p.pass(time.Second, works)
	return p
}

func works(o *Observation)      { o.Probes = Probes{o.Now, o.Now, o.Now} }
func onlyLogsIn(o *Observation) { o.Probes.LoggedIn = o.Now }

func (p *probed) pass(span time.Duration, server func(*Observation)) (v View) {
	for range span / time.Second {
		p.o.Now = p.o.Now.Add(time.Second)
		server(&p.o)
		v = p.watch.View(p.o)
	}
	return v
}

func TestAPrimaryThatDoesNotCommitIsFirstUnwritableAndThenLost(t *testing.T) {
	p := newProbed()
	v := p.pass(9*time.Second, onlyLogsIn)
	assert.True(t, v.Unacknowledged)
	assert.Equal(t, report.Alive, v.PrimaryLiveness)

	v = p.pass(time.Second, onlyLogsIn)
	assert.Equal(t, report.Commit, v.StalledAt)
	assert.Equal(t, report.Lost, v.PrimaryLiveness)
}

func TestADiskThatFlushesOthersWALIsOnlySlow(t *testing.T) {
	v := newProbed().pass(time.Minute, func(o *Observation) { onlyLogsIn(o); o.Server.Flushed++ })
	assert.Empty(t, v.StalledAt)
}

func TestAnAgentThatWasFrozenDoesNotBlameItsServer(t *testing.T) {
	p := newProbed()
	p.o.Now = p.o.Now.Add(time.Minute)
	assert.Empty(t, p.pass(time.Second, func(*Observation) {}).StalledAt)
}

func TestPatienceGrowsWithRepeatedStallsAndThenReturns(t *testing.T) {
	p := newProbed()
	untilStalled := func() (seconds int) {
		for p.pass(time.Second, onlyLogsIn).StalledAt == "" {
			seconds++
		}
		p.pass(time.Second, works)
		return seconds
	}
	assert.Equal(t, []int{9, 9, 18, 36}, []int{untilStalled(), untilStalled(), untilStalled(), untilStalled()})
	p.pass(troubleRemembered+time.Second, works)
	assert.Equal(t, 9, untilStalled())
}

func TestACutOffPrimaryFailsItsHealthCheck(t *testing.T) {
	p := newProbed()
	p.o.Informed, p.o.Server.Senders = true, nil
	assert.False(t, p.pass(time.Second, works).Routes.Unhealthy)
	assert.True(t, p.pass(5*time.Second, works).Routes.Unhealthy)
	assert.True(t, p.pass(5*time.Second, works).Routes.Withdrawn)

	hears := func(peer report.Report) func(*Observation) {
		return func(o *Observation) {
			works(o)
			o.Peers = map[string]Heard[report.Report]{"witness": {Value: peer, At: o.Now}}
		}
	}
	assert.False(t, p.pass(time.Second, hears(report.Report{})).Routes.Withdrawn, "no other node is better off")
	assert.True(t, p.pass(time.Second, hears(report.Report{RoutesWell: true})).Routes.Withdrawn)
}
