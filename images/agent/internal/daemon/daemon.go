// Package daemon wires a node's agent together, and answers the pgkeel command. The failover loop is package loop.
package daemon

import (
	"context"
	"errors"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"golang.org/x/sync/errgroup"

	"pgkeel/agent/internal/daemon/follower"
	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/ha/loop"
	"pgkeel/agent/internal/ha/peer"
	"pgkeel/agent/internal/ha/routing"
	"pgkeel/agent/internal/ha/witness"
	"pgkeel/agent/internal/host/pace"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/observe/metrics"
	"pgkeel/agent/internal/observe/problems"
	"pgkeel/agent/internal/ops/datadir"
	"pgkeel/agent/internal/ops/importing"
	"pgkeel/agent/internal/ops/install"
	"pgkeel/agent/internal/ops/pools"
	"pgkeel/agent/internal/ops/reconcile"
	"pgkeel/agent/internal/ops/replay"
	"pgkeel/agent/internal/ops/schedule"
	"pgkeel/agent/internal/ops/slots"
	"pgkeel/agent/internal/ops/supervise"
	"pgkeel/agent/internal/service/postgres"
)

type agent struct {
	config   spec.Config
	pace     *pace.Pace
	problems *problems.Tracker
	server   *postgres.Server
	data     *datadir.Directory
	// views is the loop, or in a standby cluster the one that takes its place. There, loop, jobs, slots and importer are nil.
	views    views
	loop     *loop.Loop
	jobs     *schedule.Runner
	tap      replay.Tap
	pools    *pools.Sizer
	slots    *slots.Keeper
	importer *importing.Importer
	// direct counts the sessions on this node's server that use no pooler.
	direct atomic.Int64
	// followed is set in a cluster that was a standby cluster. A node that has missed the cutover learns of it so.
	followed *report.Following
}

type views interface {
	routing.Loop
	SetDraining(bool)
}

// Run works until the context ends, and leaves PostgreSQL and the poolers running.
func Run(ctx context.Context, c spec.Config) error {
	// The agent mostly waits. A second thread would spend more on being woken than on work.
	runtime.GOMAXPROCS(1)
	var stored stateFile
	state, err := stored.load(c.IsWitness())
	if err != nil {
		return err
	}
	following, err := follower.Load(c, state.Record)
	if err := errors.Join(err, render(c)); err != nil {
		return err
	}
	c.Following = following != nil && !following.Ended
	a := &agent{config: c, pace: pace.New(c.Timing().Poll), problems: problems.NewTracker(), server: postgres.New(c)}
	a.data, a.pools = datadir.New(c, a.server, func() decide.View { return a.views.Latest().View }), pools.NewSizer(c)
	if c.Following {
		return a.follow(ctx, *following, stored.save)
	} else if following != nil {
		a.followed = &report.Following{FollowState: *following}
	}
	a.jobs, a.slots = schedule.NewRunner(c, a.problems), slots.NewKeeper(c, a.server, a.problems)
	a.importer = importing.New(c, a.problems)
	a.restoreAtStart(ctx, state)
	peers, records := peer.NewPoller(c, a.pace), witness.NewClient(c, a.pace, a.problems)
	a.loop = loop.New(c, state, loop.Parts{
		Server: a.server, Prober: postgres.NewProber(c), Data: a.data, Witness: records, Peers: peers, Pace: a.pace, Problems: a.problems,
		SaveState: stored.save,
		Heartbeat: heartbeat(),
	})
	a.views = a.loop
	_, err = os.Stat(paths.Draining)
	a.loop.SetDraining(err == nil)
	router := routing.New(c, a.loop, a.problems)

	group, running := errgroup.WithContext(ctx)
	group.Go(func() error {
		// For as long as this port refuses them, the peers ask PostgreSQL itself.
		for range a.loop.Views(running) {
			break
		}
		return peer.Serve(running, c, a.pace, a.ownStatus, install.Kept)
	})
	group.Go(func() error { return router.ServeHealth(running) })
	group.Go(func() error { return metrics.Serve(running, c, a.freshStatus) })
	group.Go(func() error { return a.serveOperator(running, a.commands) })
	group.Go(func() error { return watchSockets(running) })
	group.Go(func() error { return a.tap.Serve(running, paths.Syslog) })
	group.Go(func() error { reconcile.Run(running, c, a.loop.Views(running), a.problems); return nil })
	for _, work := range []func(context.Context){peers.Run, records.Poll, a.loop.Run, router.Route, router.Balance} {
		group.Go(func() error { work(running); return nil })
	}
	// These sleep or may hang with the disk, and must not keep the agent from ending.
	go router.ProbePrimary(running)
	go router.FollowMigrations(running)
	go router.Forward(running)
	go a.jobs.Run(running, a.cluster)
	go a.sendNotifications(running)
	go a.watchPostmaster(running)
	go a.watchShutdowns(running)
	go a.watchDetection(running)
	go a.watchDisk(running)
	go a.watchCertificates(running)
	go a.watchConfiguration(running)
	go a.watchDumps(running)
	go a.watchRetirement(running)
	go supervise.Run(running, c, a.problems)
	a.watchClients(running)
	go a.watchRendered(running)
	go a.watchData(running)
	go a.watchDelivered(running)

	tellSystemd(daemon.SdNotifyReady)
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

// heartbeat does not wake systemd on every turn of the loop.
func heartbeat() func() {
	var last time.Time
	return func() {
		if time.Since(last) > 5*time.Second {
			last = time.Now()
			tellSystemd(daemon.SdNotifyWatchdog)
		}
	}
}

func tellSystemd(state string) {
	_, _ = daemon.SdNotify(false, state) // nobody listens outside systemd
}
