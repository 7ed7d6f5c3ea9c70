package routing

import (
	"context"
	"errors"
	"time"

	"pgkeel/agent/internal/service/pgbouncer"
)

// FollowMigrations renews the poolers' sessions after one. Theirs have the types of parameters, and the defaults of
// roles and databases, from before it.
func (r *Router) FollowMigrations(ctx context.Context) {
	// Each renewal costs a login for every session, and a test suite migrates all the time.
	const pause = time.Second
	poolers := pgbouncer.All(r.config)
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.migrated:
		}
		for _, pooler := range poolers {
			// A pooler that does not answer is about to be restarted, which renews it too.
			for ctx.Err() == nil && errors.Is(pooler.Renew(ctx), pgbouncer.ErrLoggingIn) {
				time.Sleep(r.config.Timing().Poll / 5)
			}
		}
		time.Sleep(pause)
	}
}
