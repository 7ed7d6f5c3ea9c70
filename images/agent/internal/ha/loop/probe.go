package loop

import (
	"context"
	"sync/atomic"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/model/report"
)

// probes hold when the server last did each kind of work. They run beside the loop, since they hang when the server does.
type probes struct {
	loggedIn, committed, acknowledged moment
}

type moment struct{ atomic.Pointer[time.Time] }

func (m *moment) time() time.Time {
	if at := m.Load(); at != nil {
		return *at
	}
	return time.Time{}
}

func (p *probes) latest() decide.Probes {
	return decide.Probes{LoggedIn: p.loggedIn.time(), Committed: p.committed.time(), Acknowledged: p.acknowledged.time()}
}

func (l *Loop) startProbes(ctx context.Context) {
	up := func(v decide.View) bool { return v.Server.Phase != report.Stopped }
	go l.probe(ctx, up, l.Prober.LogIn, &l.probes.loggedIn)
	go l.probe(ctx, decide.View.MustCommit, l.Prober.Commit, &l.probes.committed)
	if !l.config.IsWitness() {
		go l.probe(ctx, decide.View.MustCommit, l.Prober.Acknowledge, &l.probes.acknowledged)
	}
}

// probe follows the loop's pace, so that a new primary shows its worth at once.
func (l *Loop) probe(ctx context.Context, applies func(decide.View) bool, work func(context.Context) bool, done *moment) {
	timing := l.config.Timing()
	var began time.Time
	for view := range l.Views(ctx) {
		if !applies(view) {
			began = time.Time{}
		} else if time.Since(began) >= timing.Probe()-timing.Poll/2 {
			if began = time.Now(); work(ctx) {
				done.Store(new(time.Now()))
			}
		}
	}
}
