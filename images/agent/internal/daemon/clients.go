package daemon

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/host/pace"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/alert"
	"pgkeel/agent/internal/observe/clients"
	"pgkeel/agent/internal/service/pgbouncer"
	"pgkeel/agent/internal/service/pgpool"
	"pgkeel/agent/internal/service/postgres"
)

// watchClients starts the work that keeps clients served, and tells when they are not.
func (a *agent) watchClients(ctx context.Context) {
	if !a.config.IsReplica(a.config.Self) {
		go a.watchPools(ctx)
		go a.watchLogins(ctx, "read_write", pgbouncer.ReadWrite(a.config))
		go a.watchLogins(ctx, "read_only", pgbouncer.ReadOnly(a.config))
		if a.config.Balanced() {
			go a.watchBalancer(ctx)
		}
	}
	if !a.config.IsWitness() {
		go a.watchServerUse(ctx)
		go a.slots.Run(ctx, a.loop.Views(ctx), a.cluster)
		go a.importer.Run(ctx, a.loop.Views(ctx))
		a.problems.Raise("extensions", clients.ExtensionAlerts(a.config.Self, postgres.MissingExtensions(a.config))...)
	}
}

// streak is when a condition began to hold without a break.
type streak struct{ since time.Time }

func (s *streak) lasts(holds bool, period time.Duration) bool {
	if !holds {
		s.since = time.Time{}
	} else if s.since.IsZero() {
		s.since = time.Now()
	}
	return holds && time.Since(s.since) >= period
}

func (a *agent) watchPools(ctx context.Context) {
	for range pace.Every(ctx, 500*time.Millisecond) {
		view, statuses := a.cluster()
		var alerts []alert.Alert
		if view.Informed && !view.Routes.Hold {
			seen, err := a.pools.Resize(ctx, statuses)
			a.problems.Note("size the pools", err)
			for _, usage := range seen {
				alerts = append(alerts, clients.PoolerAlerts(a.config, usage)...)
			}
		}
		a.problems.Raise("pools", alerts...)
	}
}

func (a *agent) watchLogins(ctx context.Context, endpoint string, poolers pgbouncer.Endpoint) {
	// Longer than new passwords take to go round.
	const every, patience = 5 * time.Second, 15 * time.Second
	var failing streak
	for range pace.Every(ctx, a.config.Timing().Check(every)) {
		var err error
		if view, _ := a.cluster(); view.Informed && !view.Routes.Hold && !view.Routes.Closed {
			if primary, _ := view.ReportOf(view.State.Record.Primary); primary.Server.Writable() && primary.State.Admit {
				err = poolers.TryLogin(ctx)
			}
		}
		var alerts []alert.Alert
		if failing.lasts(err != nil, patience) {
			alerts = append(alerts, clients.LoginAlert(a.config.Self, endpoint, err))
		}
		a.problems.Raise("logins to "+endpoint, alerts...)
	}
}

func (a *agent) watchBalancer(ctx context.Context) {
	var queue streak
	for range pace.Every(ctx, a.config.Timing().Check(time.Second)) {
		queued, err := pgpool.Queued(a.config)
		a.problems.Note("count the clients that wait for pgpool", err)
		var alerts []alert.Alert
		if queue.lasts(queued > 0, clients.LongWait) {
			alerts = append(alerts, clients.BalancerAlert(a.config, queued))
		}
		a.problems.Raise("balancer", alerts...)
	}
}

func (a *agent) watchServerUse(ctx context.Context) {
	// The cluster's own brief logins make the count of a full server waver.
	const every, nearlyNone = 2 * time.Second, 1
	local := session.Local(a.config, session.Database).Keep(a.config.Timing().DeadConnection())
	var full, directFull streak
	for range pace.Every(ctx, a.config.Timing().Check(every)) {
		var connections postgres.Connections
		err := local.Do(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
			connections, err = postgres.ReadConnections(ctx, conn)
			return err
		})
		var alerts []alert.Alert
		if full.lasts(err == nil && connections.Free <= nearlyNone, every) {
			alerts = append(alerts, clients.ConnectionsAlert(a.config.Self, connections))
		}
		if limit := a.config.DirectConnections(); directFull.lasts(connections.Direct >= limit, every) {
			alerts = append(alerts, clients.DirectAlert(a.config.Self, limit))
		}
		a.direct.Store(int64(connections.Direct))
		a.problems.Raise("connections", alerts...)
		a.problems.Raise("slots", clients.SlotAlerts(a.slots.Slots())...)
		a.problems.Warn("switchover", a.switchoverObstacles(ctx)...)
	}
}

// switchoverObstacles is for the switchovers that no command waits for, as in a rolling restart.
func (a *agent) switchoverObstacles(ctx context.Context) []string {
	view, _ := a.cluster()
	if !view.InBackoff || view.State.Record.Primary != a.config.Self {
		return nil
	}
	open, err := postgres.PooledTransactions(ctx, a.config, a.config.Self, decide.DrainLimit)
	if err != nil || len(open) == 0 {
		return nil
	}
	var named []string
	for _, transaction := range open[:min(len(open), 5)] {
		named = append(named, transaction.String())
	}
	return []string{fmt.Sprintf("%d open transaction(s) would call the next switchover off too: %s.", len(open), strings.Join(named, "; "))}
}
