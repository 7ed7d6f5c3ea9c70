// Package daemon is the loop that runs on every node: it looks, lets package decide choose, and acts.
// It keeps nothing that matters in memory, so it can be killed at any point.
package daemon

import (
	"context"
	"fmt"
	"log"
	"maps"
	"os"
	"sync/atomic"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"golang.org/x/sync/errgroup"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/ha/pace"
	"pgkeel/agent/internal/ha/peer"
	"pgkeel/agent/internal/ha/routing"
	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/observe/metrics"
	"pgkeel/agent/internal/ops/install"
	"pgkeel/agent/internal/ops/repair"
	"pgkeel/agent/internal/ops/replay"
	"pgkeel/agent/internal/service/keepalived"
	"pgkeel/agent/internal/service/postgres"
)

type agent struct {
	config  spec.Config
	digest  string
	server  *postgres.Server
	witness *witness
	peers   *peer.Poller
	pace    *pace.Pace
	faults  *faults
	// vouchedUntil is how long the last agent's claim to the endpoint stands in for this one's.
	vouchedUntil time.Time

	// These belong to the main loop.
	state   report.State
	watch   *decide.Watch
	task    *task
	seeding string
	// unloaded is set while the server may not have read what was last rendered.
	unloaded bool
	retries  retries
	lastNews string
	lastWhy  string

	orders chan order
	latest atomic.Pointer[snapshot]
	quiet  atomic.Bool
	// draining mirrors paths.Draining.
	draining atomic.Bool
	// reached is when the primary's PostgreSQL last answered this node.
	reached atomic.Pointer[time.Time]
	health  routing.Health
	keeping atomic.Pointer[report.BackupStatus]
	// progress is set during a restore.
	progress atomic.Pointer[string]
	tap      replay.Tap
}

// snapshot is what the main loop last saw, for the other loops to work from.
type snapshot struct {
	at        time.Time
	view      decide.View
	bulletins report.NodeStatuses
}

// Run works until the context ends, and leaves PostgreSQL and the poolers running.
func Run(ctx context.Context, c spec.Config) error {
	state, err := disk.Load[report.State](paths.State)
	if err != nil {
		return err
	}
	if err := render(c); err != nil {
		return err
	}
	pace, faults := pace.New(c.Timing().Poll), newFaults()
	a := &agent{
		config: c, digest: c.Digest(), server: postgres.New(c), witness: newWitness(c, faults), peers: peer.NewPoller(c, pace), pace: pace,
		faults: faults, state: state, watch: decide.NewWatch(c.Spec, c.Self), unloaded: true, orders: make(chan order),
	}

	// A restart of the agent is no reason to move the address, however long a busy node takes to reload its poolers.
	if keepalived.WasWell() {
		a.vouchedUntil = time.Now().Add(2 * c.Timing().DeadConnection())
	}
	a.reached.Store(new(a.vouchedUntil))
	_, err = os.Stat(paths.Draining)
	a.draining.Store(err == nil)

	a.keeping.Store(new(a.readKeeping()))
	if c.IsWitness() && c.Backup.Enabled {
		faults.note(opening, errNotYet)
	}

	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return peer.Serve(running, c, pace, a.bulletin, install.Kept) })
	group.Go(func() error { return a.health.Serve(running, c) })
	group.Go(func() error { return metrics.Serve(running, c, a.freshStatus) })
	group.Go(func() error { return a.serveOperator(running) })
	group.Go(func() error { return a.tap.Serve(running, paths.Syslog) })
	for _, loop := range []func(context.Context){a.peers.Run, a.pollWitness, a.mainLoop, a.route, a.balance, a.doChores} {
		group.Go(func() error { loop(running); return nil })
	}
	// These sleep or may hang with the disk, and must not keep the agent from ending.
	go a.probePrimary(running)
	go a.watchDisk(running)
	go a.announce(running)
	go a.catchUp(running)
	go a.watchCertificates(running)
	go a.runJobs(running)
	go a.outliveDumps(running)

	_, _ = daemon.SdNotify(false, daemon.SdNotifyReady) // nobody listens outside systemd
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (a *agent) mainLoop(ctx context.Context) {
	a.pace.Hurry()
	for ctx.Err() == nil {
		_, _ = daemon.SdNotify(false, daemon.SdNotifyWatchdog) // nobody listens outside systemd
		a.collectTask()
		view, answers := a.look(ctx)
		step := decide.Next(view)
		a.publish(ctx, view, answers, step)

		if !a.takeOrder(ctx, view) && !a.try(ctx, step) {
			a.pace.Wait(ctx)
		}
	}
}

func (a *agent) look(ctx context.Context) (decide.View, peer.Answers) {
	answers := a.peers.Answers()
	// The witness judges its row by the news, so only a read that came after them counts.
	failed := a.config.IsWitness() && !a.witness.read(ctx)
	row, asked := a.witness.last()
	if failed {
		row.At = time.Time{}
	}

	server := a.observe(ctx)

	reports := make(map[string]decide.Heard[report.Report], len(answers.Statuses))
	for name, heard := range answers.Statuses {
		reports[name] = decide.Heard[report.Report]{Value: heard.Value.Report, At: heard.At}
	}
	return a.watch.View(decide.Observation{
		Now: time.Now(), State: a.state, Server: server, Peers: reports, Witness: row, PrimaryAnswered: answers.PrimaryAnswered,
		Informed: answers.Complete && asked, Busy: a.task.doing(), Seeding: a.seeding, PoolerIdle: a.quiet.Load(),
		Digest: a.digest, Draining: a.draining.Load(), Repair: repair.Ordered(),
	}), answers
}

// observe looks again after a reload, so that no report has a new digest and the old settings.
func (a *agent) observe(ctx context.Context) report.Server {
	server, err := a.server.Observe(ctx, a.state.Rebuilding)
	if err == nil && (a.unloaded || a.server.NeedsRender()) {
		a.faults.note("load PostgreSQL's configuration", a.load(ctx, server.Phase))
		if server.Phase == report.Running {
			server, err = a.server.Observe(ctx, a.state.Rebuilding)
		}
	}
	if err != nil {
		return report.Server{Phase: report.Starting, Unreadable: err.Error()}
	}
	return server
}

// publish hands the view to the peers and the other loops, and wakes them if it matters.
func (a *agent) publish(ctx context.Context, view decide.View, answers peer.Answers, step decide.Step) {
	own := report.NodeStatus{Report: view.Report, Busy: view.Busy, Why: step.Why, Stuck: step.Stuck}
	if own.Why == "" && a.server.Floored() {
		own.Why = "waiting for the primary to lower a limit first"
	}
	statuses := report.NodeStatuses{view.Name: own}
	for name := range view.Peers {
		statuses[name] = answers.Statuses[name].Value
	}
	a.latest.Store(&snapshot{time.Now(), view, statuses})

	server := view.Server
	if answers := fmt.Sprint(view.State, view.PrimaryLiveness, view.PoolerIdle, view.Seeding, view.Busy, view.Routes, server.Phase, server.Standby, server.Streaming, server.PendingRestart); answers != a.lastNews {
		a.lastNews = answers
		a.pace.Hurry()
		a.peers.Wake(ctx)
	} else if view.Suspect {
		a.pace.Sustain()
	}
	if step.Why != a.lastWhy && step.Why != "" && view.Busy == "" {
		log.Print(describe(step))
	}
	a.lastWhy = step.Why
}

func describe(step decide.Step) string {
	if step.Do == "" {
		return step.Why
	}
	return fmt.Sprintf("%s: %s", step.Do, step.Why)
}

// bulletin adds the faults as they are now, since the main loop may be what hangs.
func (a *agent) bulletin() (report.NodeStatus, bool) {
	latest := a.latest.Load()
	if latest == nil {
		return report.NodeStatus{}, false
	}
	own := latest.bulletins[a.config.Self]
	own.Faults, own.Pending, own.Warnings = a.faults.list()
	own.BackupStatus = *a.keeping.Load()
	if progress := a.progress.Load(); progress != nil {
		own.Progress = *progress
	}
	return own, time.Since(latest.at) < a.config.Timing().Detection
}

// bulletins returns the snapshot's, with this node's own as it is now.
func (a *agent) bulletins(latest *snapshot) report.NodeStatuses {
	own, fresh := a.bulletin()
	if !fresh {
		own.Why, own.Stuck = "the agent's loop hangs, so what it says is out of date", true
	}
	statuses := maps.Clone(latest.bulletins)
	statuses[a.config.Self] = own
	return statuses
}
