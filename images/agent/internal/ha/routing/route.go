// Package routing sends a node's clients where the loop's view says, and decides whether the node should get any.
package routing

import (
	"context"
	"errors"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/ha/loop"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/observe/problems"
	"pgkeel/agent/internal/service/haproxy"
	"pgkeel/agent/internal/service/keepalived"
	"pgkeel/agent/internal/service/pgbouncer"
	"pgkeel/agent/internal/service/pgpool"
)

// Loop is the failover loop, or that of a standby cluster.
type Loop interface {
	Latest() *loop.Snapshot
	Views(context.Context) iter.Seq[decide.View]
	SetPoolerIdle(bool)
}

// Router is one node's. That of a read replica does nothing, since it runs no poolers.
type Router struct {
	// readHealth is for the clients of read_only, and health for all others.
	health, readHealth health

	config   spec.Config
	loop     Loop
	problems *problems.Tracker
	poolers  *poolers
	// healthyUntil is how long the last agent's claim to the endpoint stands in for this one's.
	healthyUntil time.Time
	// reached is when the primary's PostgreSQL last answered this node.
	reached  atomic.Pointer[time.Time]
	migrated chan struct{}
}

// New returns a router that does nothing until its loops run.
func New(c spec.Config, views Loop, tracker *problems.Tracker) *Router {
	r := &Router{config: c, loop: views, problems: tracker, poolers: newPoolers(c), migrated: make(chan struct{}, 1)}
	// A restart of the agent is no reason to move the address, however long a busy node takes to reload its poolers.
	if keepalived.WasHealthy() {
		r.healthyUntil = time.Now().Add(2 * c.Timing().DeadConnection())
	}
	r.reached.Store(new(r.healthyUntil))
	return r
}

// Route keeps the node's poolers on the routes, and its claim to the endpoint honest.
func (r *Router) Route(ctx context.Context) {
	if r.config.IsReplica(r.config.Self) {
		return
	}
	const work = "route clients"
	r.problems.Note(work, problems.ErrNotYet)

	r.problems.Note("stop the poolers that this node has no cores for", pgbouncer.StopSurplus(ctx, r.config.Node()))

	worked := r.healthyUntil
	floating := !r.config.Endpoint.Floating
	r.followRoutes(ctx, work, func(routes decide.Routes) error {
		var following sync.WaitGroup
		var directErr error
		following.Go(func() { directErr = haproxy.Follow(ctx, r.config, routes.Primary, routes.Hold) })
		idle, err, readErr := r.poolers.follow(ctx, func() { r.poolers.routes = routes })
		following.Wait()
		r.loop.SetPoolerIdle(idle && routes.Hold)
		if err = errors.Join(err, directErr, readErr); err == nil && (routes.Hold || r.reachesPrimary()) {
			worked = time.Now()
		}

		// systemd restarts a pooler sooner than the address could move.
		// A loop that hangs would not tell of a failover.
		current := time.Since(r.loop.Latest().At) < r.config.Timing().Grace()
		healthy := current && !routes.Unhealthy && time.Since(worked) < r.config.Timing().Grace()
		r.health.set(healthy, r.config.Timing().DeadConnection())
		r.readHealth.set(healthy || current && routes.ReadsRemain && readErr == nil, r.config.Timing().DeadConnection())
		claim := keepalived.Unhealthy
		if healthy {
			claim = keepalived.Healthy
		}
		if routes.Withdrawn {
			claim = keepalived.Withdrawn
		}
		if err = errors.Join(err, keepalived.SetClaim(claim)); err == nil && !floating {
			err = keepalived.Daemon.Reload(ctx)
			floating = err == nil
		}
		return err
	})
}

// Balance has a loop of its own, since pgpool is slow to obey and must not hold pgbouncer up.
func (r *Router) Balance(ctx context.Context) {
	if r.config.IsReplica(r.config.Self) {
		return
	}
	const work = "balance reads"
	r.problems.Note(work, problems.ErrNotYet)
	r.followRoutes(ctx, work, func(routes decide.Routes) error {
		ctx, cancel := context.WithTimeout(ctx, r.config.Timing().DeadConnection())
		defer cancel()
		return pgpool.Follow(ctx, r.config, routes)
	})
}

// followRoutes applies the routes when they change, and once a second in case a pooler has died.
func (r *Router) followRoutes(ctx context.Context, work string, apply func(decide.Routes) error) {
	var applied decide.Routes
	var checked time.Time
	for view := range r.loop.Views(ctx) {
		routes := view.Routes
		if routes.Primary == "" || routes.Equal(applied) && !routes.Hold && time.Since(checked) < time.Second {
			continue
		}
		err := apply(routes)
		if r.problems.Note(work, err); err == nil {
			applied, checked = routes, time.Now()
		}
	}
}

func readRoute(routes decide.Routes) pgbouncer.Route {
	route := pgbouncer.Route{Backends: routes.Replicas, Gentle: routes.Alive, Closed: routes.Closed}
	if len(route.Backends) == 0 {
		route.Backends = []string{routes.Primary}
	}
	return route
}
