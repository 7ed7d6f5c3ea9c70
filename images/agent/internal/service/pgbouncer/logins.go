package pgbouncer

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
)

// KILL frees a pool under a client that is halfway through its login. That client then opens a server which nothing
// ever closes, or crashes the pooler. Only the agent logs in to loginDatabase, so it keeps the two apart.
var ownLogin yielding

// TryLogin takes a client's way in, and then looks a role up as the pooler does for one.
func (e Endpoint) TryLogin(ctx context.Context) error {
	c, port := e[0].config, e[0].port
	ctx, cancel := context.WithTimeout(ctx, c.Timing().DeadConnection())
	defer cancel()
	target := session.Network(c, c.Node().Address, port, spec.PoolerRole, c.Secrets.Internal.Pooler).In(loginDatabase)
	return ownLogin.run(ctx, func(ctx context.Context) error {
		return target.Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, `SELECT FROM pgkeel.login('')`)
			return err
		})
	})
}

func (p *Pooler) killLogins(ctx context.Context) error {
	return ownLogin.displace(func() error { return p.commands(ctx, "KILL "+loginDatabase, "RESUME "+loginDatabase) })
}

// yielding is work that is cancelled, and has returned, before other work takes its place.
type yielding struct {
	turn   sync.Mutex
	cancel atomic.Pointer[context.CancelFunc]
}

func (y *yielding) run(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	y.cancel.Store(&cancel)
	y.turn.Lock()
	defer y.turn.Unlock()
	return work(ctx)
}

func (y *yielding) displace(work func() error) error {
	if cancel := y.cancel.Load(); cancel != nil {
		(*cancel)()
	}
	y.turn.Lock()
	defer y.turn.Unlock()
	return work()
}
