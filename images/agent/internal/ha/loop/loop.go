// Package loop is what every agent does all the time: it looks, lets package decide choose a step,
// and acts. It keeps nothing that matters in memory, so it can be killed at any point.
package loop

import (
	"context"
	"crypto/rand"
	"sync/atomic"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/ha/peer"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
)

// Loop is one node's. Run does the work, and the other methods may be called from anywhere.
type Loop struct {
	Parts
	config spec.Config
	digest string

	// These belong to Run.
	state   report.State
	watch   *decide.Watch
	task    *task
	saving  *saving
	seeding string
	// unloaded is set while the server may not have read what was last rendered.
	unloaded             bool
	retries, inspections retries
	lastFacts            string
	lastWhy              string

	probes     probes
	orders     chan order
	latest     atomic.Pointer[Snapshot]
	poolerIdle atomic.Bool
	draining   atomic.Bool
}

// New returns a loop that begins with the state that the node has stored.
func New(c spec.Config, state report.State, parts Parts) *Loop {
	l := &Loop{
		Parts: parts, config: c, digest: c.Digest(),
		state: state, watch: decide.NewWatch(c.Spec, c.Self, rand.Text()), unloaded: true, orders: make(chan order),
	}
	l.latest.Store(&Snapshot{replaced: make(chan struct{})})
	return l
}

// Run works until the context ends.
func (l *Loop) Run(ctx context.Context) {
	l.startProbes(ctx)
	l.Pace.Hurry()
	for range l.Pace.Turns(ctx) {
		for l.turn(ctx) && ctx.Err() == nil {
			continue
		}
	}
}

// turn takes at most one step, and reports whether to look again at once.
func (l *Loop) turn(ctx context.Context) bool {
	l.Heartbeat()
	l.collectSave(ctx)
	l.collectTask()
	view, answers := l.look(ctx)
	step := decide.Next(view)
	l.publish(ctx, view, answers, step)
	return l.saving == nil && (l.takeOrder(ctx, view) || l.try(ctx, step))
}

func (l *Loop) look(ctx context.Context) (decide.View, peer.Answers) {
	answers := l.Peers.Answers()
	// The witness judges its row by the peers' answers, so only a read that came after them counts.
	failed := l.config.IsWitness() && !l.Witness.Read(ctx)
	row, asked := l.Witness.Last()
	if failed {
		row.At = time.Time{}
	}

	server := l.observe(ctx)

	reports := make(map[string]decide.Heard[report.Report], len(answers.Statuses))
	for name, heard := range answers.Statuses {
		reports[name] = decide.Heard[report.Report]{Value: heard.Value.Report, At: heard.At}
	}
	return l.watch.View(decide.Observation{
		Now: time.Now(), State: l.state, Server: server, Peers: reports, Witness: row, PrimaryAnswered: answers.PrimaryAnswered,
		Probes: l.probes.latest(), Links: answers.Links,
		Informed: answers.Complete && asked, Busy: l.task.doing(), Seeding: l.seeding, PoolerIdle: l.poolerIdle.Load(),
		Digest: l.digest, Draining: l.draining.Load(), Repair: l.Data.OrderedRepair(),
	}), answers
}

// observe looks again after a reload, so that no report has a new digest and the old settings.
func (l *Loop) observe(ctx context.Context) report.Server {
	server, err := l.Server.Observe(ctx, l.state.Rebuilding)
	if err == nil && (l.unloaded || l.Server.NeedsRender()) {
		l.Problems.Note("load PostgreSQL's configuration", l.load(ctx, server.Phase))
		if server.Phase == report.Running {
			server, err = l.Server.Observe(ctx, l.state.Rebuilding)
		}
	}
	if err != nil && server.Damaged {
		return report.Server{Phase: server.Phase, Unreadable: err.Error(), Damaged: true}
	} else if err != nil {
		return report.Server{Phase: report.Starting, Unreadable: err.Error()}
	}
	return server
}

// SetPoolerIdle says whether the node's pooler holds its clients, with no transaction open.
func (l *Loop) SetPoolerIdle(idle bool) {
	if l.poolerIdle.Swap(idle) != idle {
		l.Pace.Hurry()
	}
}

// SetDraining says whether an operator wants the node out of service.
func (l *Loop) SetDraining(draining bool) {
	l.draining.Store(draining)
	l.Pace.Hurry()
}
