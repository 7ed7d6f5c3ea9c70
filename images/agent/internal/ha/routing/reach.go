package routing

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/pace"
	"pgkeel/agent/internal/host/session"
)

// ProbePrimary takes the poolers' own path to the primary. Its agent may answer while a firewall
// blocks PostgreSQL's port.
func (r *Router) ProbePrimary(ctx context.Context) {
	if r.config.IsReplica(r.config.Self) {
		return
	}
	const rotationTime = 2 * time.Minute
	began, sessions := time.Now(), map[string]*session.Session{}
	for _, name := range r.config.DataNodes() {
		sessions[name] = session.Node(r.config, name).Keep(r.config.Timing().Request())
	}
	var lastMigration string
	for range pace.Every(ctx, r.config.Timing().Check(500*time.Millisecond)) {
		latest := r.loop.Latest()
		if latest == nil {
			continue
		}
		primary := sessions[latest.View.Routes.Primary]
		if primary == nil {
			continue
		}
		// While new passwords go round, the poolers live on the connections that they have.
		var migration string
		err := primary.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
			return conn.QueryRow(ctx, `SELECT coalesce(current_setting('pgkeel.last_migration', true), '0')`).Scan(&migration)
		})
		if err == nil && migration != "0" && migration != lastMigration && len(r.migrated) == 0 {
			lastMigration = migration
			r.migrated <- struct{}{}
		}
		if err == nil || session.HasCode(err, session.InvalidPassword) && r.reachesPrimary() && time.Since(began) < rotationTime {
			r.reached.Store(new(time.Now()))
		}
	}
}

func (r *Router) reachesPrimary() bool {
	return time.Since(*r.reached.Load()) < r.config.Timing().Grace()
}
