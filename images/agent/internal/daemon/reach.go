package daemon

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"pgkeel/agent/internal/host/session"
)

// probePrimary takes the poolers' own path to the primary. Its agent may answer while a firewall
// blocks PostgreSQL's port.
func (a *agent) probePrimary(ctx context.Context) {
	const rotationTime = 2 * time.Minute
	began, sessions := time.Now(), map[string]*session.Session{}
	for _, name := range a.config.DataNodes() {
		sessions[name] = session.Node(a.config, name).Keep(a.config.Timing().Request())
	}
	for ; ctx.Err() == nil; time.Sleep(2 * a.config.Timing().Poll) {
		latest := a.latest.Load()
		if latest == nil {
			continue
		}
		primary := sessions[latest.view.Routes.Primary]
		if primary == nil {
			continue
		}
		// While new passwords go round, the poolers live on the connections that they have.
		err := primary.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error { return conn.Ping(ctx) })
		if err == nil || isWrongPassword(err) && a.reachesPrimary() && time.Since(began) < rotationTime {
			a.reached.Store(new(time.Now()))
		}
	}
}

func isWrongPassword(err error) bool {
	answer, ok := errors.AsType[*pgconn.PgError](err)
	return ok && answer.Code == "28P01"
}

func (a *agent) reachesPrimary() bool {
	return time.Since(*a.reached.Load()) < a.config.Timing().Detection
}
