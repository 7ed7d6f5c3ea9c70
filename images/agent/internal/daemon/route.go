package daemon

import (
	"context"
	"errors"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/service/keepalived"
	"pgkeel/agent/internal/service/pgbouncer"
	"pgkeel/agent/internal/service/pgpool"
)

// route keeps the node's poolers on the routes, and its claim to the endpoint honest.
func (a *agent) route(ctx context.Context) {
	const work = "route clients"
	a.faults.note(work, errNotYet)
	readWrite, readOnly := pgbouncer.ReadWrite(a.config), pgbouncer.ReadOnly(a.config)

	worked := a.vouchedUntil
	floating := !a.config.Endpoint.Floating
	a.followRoutes(ctx, work, func(routes decide.Routes) error {
		quiet, err := readWrite.Follow(ctx, pgbouncer.Route{Backends: []string{routes.Primary}, Hold: routes.Hold})
		if a.quiet.Swap(quiet) != quiet {
			a.pace.Hurry()
		}
		_, readErr := readOnly.Follow(ctx, readRoute(routes))
		if err = errors.Join(err, readErr); err == nil && (routes.Hold || a.reachesPrimary()) {
			worked = time.Now()
		}

		// systemd restarts a pooler sooner than the address could move.
		well := !routes.Unhealthy && time.Since(worked) < a.config.Timing().Detection
		if well {
			a.health.MarkHealthy(a.config.Timing().DeadConnection())
		} else {
			a.health.MarkUnhealthy()
		}
		if err = errors.Join(err, keepalived.SetHealth(well)); err == nil && !floating {
			err = keepalived.Daemon.Reload(ctx)
			floating = err == nil
		}
		return err
	})
}

// balance has a loop of its own, since pgpool is slow to obey and must not hold pgbouncer up.
func (a *agent) balance(ctx context.Context) {
	const work = "balance reads"
	a.faults.note(work, errNotYet)
	a.followRoutes(ctx, work, func(routes decide.Routes) error {
		ctx, cancel := context.WithTimeout(ctx, a.config.Timing().DeadConnection())
		defer cancel()
		return pgpool.Follow(ctx, a.config, routes.Primary, routes.Replicas)
	})
}

// followRoutes applies the routes when they change, and once a second in case a pooler has died.
func (a *agent) followRoutes(ctx context.Context, work string, apply func(decide.Routes) error) {
	var applied decide.Routes
	var checked time.Time
	for a.pace.Wait(ctx) {
		latest := a.latest.Load()
		if latest == nil || latest.view.Routes.Primary == "" {
			continue
		}
		routes := latest.view.Routes
		if routes.Equal(applied) && !routes.Hold && time.Since(checked) < time.Second {
			continue
		}
		err := apply(routes)
		if a.faults.note(work, err); err == nil {
			applied, checked = routes, time.Now()
		}
	}
}

func readRoute(routes decide.Routes) pgbouncer.Route {
	route := pgbouncer.Route{Backends: routes.Replicas, Gentle: routes.Alive}
	if len(route.Backends) == 0 {
		route.Backends = []string{routes.Primary}
	}
	return route
}
