// Package follower is the loop of a standby cluster's agent: it looks, lets package follow choose a step, and acts.
// It keeps nothing that matters in memory, so it can be killed at any point.
package follower

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"log"
	"strings"
	"sync/atomic"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/decide/follow"
	"pgkeel/agent/internal/ha/loop"
	"pgkeel/agent/internal/ha/peer"
	"pgkeel/agent/internal/host/pace"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/model/wal"
	"pgkeel/agent/internal/observe/problems"
	"pgkeel/agent/internal/ops/backup"
	"pgkeel/agent/internal/ops/datadir"
	"pgkeel/agent/internal/service/postgres"
)

// Parts are all that the loop touches.
type Parts struct {
	Server   *postgres.Server
	Data     *datadir.Directory
	Peers    *peer.Poller
	Pace     *pace.Pace
	Problems *problems.Tracker
	// SaveState stores the state with which the failover rules begin.
	SaveState func(report.State) error
	Heartbeat func()
}

// Loop is one node's. Run does the work, and the other methods may be called from anywhere.
type Loop struct {
	Parts
	config        spec.Config
	digest, nonce string

	// These belong to Run.
	state report.FollowState
	task  *task
	// starts counts those since the server last ran for a while.
	starts     int
	lastTry    time.Time
	caughtUpIn int64
	unloaded   bool
	routes     routeWatch
	lastWhy    string

	latest     atomic.Pointer[loop.Snapshot]
	source     atomic.Pointer[report.Source]
	nomination atomic.Pointer[nomination]
	draining   atomic.Bool
}

type nomination struct {
	name string
	at   time.Time
}

// New returns a loop that begins with the state that the node has stored.
func New(c spec.Config, state report.FollowState, parts Parts) *Loop {
	l := &Loop{Parts: parts, config: c, digest: c.Digest(), nonce: rand.Text(), state: state, unloaded: true}
	l.Server.Overlay(postgres.FollowingSettings(c, backup.FetchCommand))
	l.source.Store(new(report.Source))
	l.nomination.Store(new(nomination))
	return l
}

// Run works until the context ends, or until the node is to stop following. It then returns that last step, for Finish.
func (l *Loop) Run(ctx context.Context) (last follow.Step) {
	if !l.config.IsWitness() {
		go l.watchSource(ctx)
		go l.watchPasswords(ctx)
	}
	defer l.endTask()
	for range l.Pace.Turns(ctx) {
		l.Heartbeat()
		l.collectTask()
		view := l.look(ctx)
		step := follow.Next(view)
		l.publish(ctx, view, step)
		if step.Do == follow.TakeOver || step.Do == follow.Leave {
			return step
		}
		l.try(ctx, view, step)
	}
	return last
}

func (l *Loop) look(ctx context.Context) follow.View {
	// With a nonce, a primary does not take this node's word for evidence of its WAL.
	own := report.NodeStatus{
		Report: report.Report{State: report.BlankState(), Digest: l.digest, Nonce: l.nonce, Draining: l.draining.Load()},
		Busy:   l.task.doing(), Following: &report.Following{FollowState: l.state, Source: *l.source.Load()},
	}
	// A nomination that a node has missed must not take effect when that returns.
	if nominated := l.nomination.Load(); time.Since(nominated.at) < l.config.Timing().DeadConnection() {
		own.Following.Nominee = nominated.name
	}
	if own.Server.Phase = report.Stopped; !l.config.IsWitness() {
		l.observe(ctx, &own)
	}

	answers := l.Peers.Answers()
	view := follow.View{Spec: l.config.Spec, Name: l.config.Self, Informed: answers.Complete, Statuses: report.NodeStatuses{l.config.Self: own}}
	for name, heard := range answers.Statuses {
		if time.Since(heard.At) < l.config.Timing().Grace() {
			view.Statuses[name] = heard.Value
		}
	}
	return view
}

func (l *Loop) observe(ctx context.Context, own *report.NodeStatus) {
	restoring := own.Busy == follow.Restore
	server, err := l.Server.Observe(ctx, restoring)
	if err != nil && server.Damaged {
		server = report.Server{Phase: server.Phase, Unreadable: err.Error(), Damaged: true}
	} else if err != nil {
		server = report.Server{Phase: report.Starting, Unreadable: err.Error()}
	}
	following := own.Following
	if server.Phase == report.Running {
		if following.LastCommit, following.Retired, err = l.Server.LastReplayed(ctx); err != nil {
			server.Phase = report.Starting
		} else {
			following.Lag = max(time.Since(following.LastCommit), 0)
		}
	}
	own.Server = server
	// Until it has joined, the data may be that of a cluster which has had its cutover.
	if !l.state.Joined {
		return
	}

	const futileStarts, lastingRun = 4, 30 * time.Second
	if server.Phase == report.Running && time.Since(time.UnixMicro(server.Started)) > lastingRun || restoring {
		l.starts = 0
	}
	following.Dying = l.starts >= futileStarts
	if following.Fetch = backup.LastFetch(); time.Since(following.Fetch.Since) < patience {
		following.Fetch = report.Fetch{Done: following.Fetch.Done}
	}
	if source := following.Source; source.Last != "" && server.Phase == report.Running && server.Replayed.Behind(source.End()) <= 2*wal.SegmentSize {
		l.caughtUpIn = server.Started
	}
	following.CaughtUp = server.Phase == report.Running && l.caughtUpIn == server.Started

	l.Problems.Note("load PostgreSQL's configuration", l.load(ctx, server.Phase))
	if own.Busy == "" && server.Standby {
		l.Problems.Note("offer the source's WAL", l.offer(*own))
	}
	l.noteHindrances(*own)
}

// load acknowledges no commit of a server that someone promotes by hand, and shuts clients out for the cutover.
func (l *Loop) load(ctx context.Context, phase report.Phase) error {
	state := report.BlankState()
	state.Admit = !l.state.Elected
	changed, err := l.Server.Render(state)
	if l.unloaded = l.unloaded || changed; err != nil || !l.unloaded || phase == report.Starting {
		return err
	}
	if phase == report.Running {
		err = l.Server.Reload(ctx)
	}
	l.unloaded = err != nil
	return err
}

func (l *Loop) offer(own report.NodeStatus) error {
	// A bucket that hangs would hold up each segment of a restart, and the promotion.
	if !follow.OnCourse(own) || own.Following.Source.Error != "" {
		return backup.Withhold()
	}
	changed, err := backup.Offer(follow.Offered(l.config.Self, own), own.Server.Log.Timeline)
	if changed {
		_ = l.Server.Hangup() // this only wakes replay, which also looks by itself
	}
	return err
}

func (l *Loop) noteHindrances(own report.NodeStatus) {
	var hindered, short error
	if why, cured := follow.Hindrance(own); why != "" && !cured && own.Busy == "" {
		hindered = errors.New(why)
	}
	if limits := l.Server.Shortfalls(); len(limits) > 0 {
		short = fmt.Errorf("%s. It runs with the source's for now: give them in postgresql_settings", strings.Join(limits, "; "))
	}
	l.Problems.Note("follow the source", hindered)
	l.Problems.Note("use its own limits", short)
}

func (l *Loop) publish(ctx context.Context, view follow.View, step follow.Step) {
	routes := l.routes.update(time.Now(), view)
	own := view.Statuses[view.Name]
	own.Why, own.Stuck, own.RoutesWell = step.Why, step.Stuck, !routes.Unhealthy
	view.Statuses[view.Name] = own
	shown := decide.View{Spec: view.Spec, Name: view.Name, Report: own.Report, Informed: view.Informed, Routes: routes, Peers: map[string]report.Report{}}
	for name, node := range view.Statuses {
		if name != view.Name {
			shown.Peers[name] = node.Report
		}
	}
	before := l.latest.Swap(&loop.Snapshot{At: time.Now(), View: shown, Statuses: view.Statuses})

	if step.Why != l.lastWhy && step.Why != "" && own.Busy == "" {
		log.Print(strings.TrimPrefix(fmt.Sprintf("%s: %s", step.Do, step.Why), ": "))
	}
	if before == nil || !before.View.Routes.Equal(routes) || step.Why != l.lastWhy {
		l.Pace.Hurry()
		l.Peers.Wake(ctx)
	}
	l.lastWhy = step.Why
}

// Latest returns nil until the loop has had its first look.
func (l *Loop) Latest() *loop.Snapshot { return l.latest.Load() }

// View is Latest for the rules.
func (l *Loop) View() follow.View {
	view := follow.View{Spec: l.config.Spec, Name: l.config.Self}
	if latest := l.Latest(); latest != nil {
		view.Statuses, view.Informed = latest.Statuses, latest.View.Informed
	}
	return view
}

// Views yields the latest view at the loop's pace, until the context ends.
func (l *Loop) Views(ctx context.Context) iter.Seq[decide.View] {
	return func(yield func(decide.View) bool) {
		for range l.Pace.Turns(ctx) {
			if latest := l.Latest(); latest != nil && !yield(latest.View) {
				return
			}
		}
	}
}

// SetPoolerIdle matters only to a switchover.
func (*Loop) SetPoolerIdle(bool) {}

// SetDraining says whether an operator wants the node out of service.
func (l *Loop) SetDraining(draining bool) {
	l.draining.Store(draining)
	l.Pace.Hurry()
}

// Nominate begins the cutover, with that node as its primary.
func (l *Loop) Nominate(ctx context.Context, name string) {
	l.nomination.Store(&nomination{name, time.Now()})
	l.Pace.Hurry()
	l.Peers.Wake(ctx)
}
