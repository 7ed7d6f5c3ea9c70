package pgbouncer

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/host/systemd"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/service/forwarding"
)

// Pooler is one pgbouncer process.
type Pooler struct {
	config spec.Config
	name   string
	port   int

	console session.Target
	admin   *session.Session
	// backend is the node that it was last led to.
	backend string
	orders  forwarding.Orders
	// loaded is set once the running process has read this agent's configuration.
	loaded bool
	// moved is set from a change of backend until the pools have settled, and warmingSince from then on for a moment.
	moved        bool
	warmingSince time.Time
	// mayHaveFailed is set with moved, unless the logins were seen to work until the move.
	mayHaveFailed bool
	// shedding is set while Resize has shortened the server connections' life.
	shedding bool
}

// Daemon is the unit of the process with that name.
func Daemon(name string) systemd.Unit {
	return systemd.Unit("pgkeel-pgbouncer@" + name + ".service")
}

func newPooler(c spec.Config, name string, port int) *Pooler {
	console := session.Socket(port, "pgbouncer", "pgbouncer").Under(socketDirectory(name))
	return &Pooler{config: c, name: name, port: port, console: console, admin: console.Keep(c.Timing().Request())}
}

// Route is what a pooler should be doing.
type Route struct {
	// Backends are the nodes that would do. The poolers are spread over them.
	Backends []string
	// Gentle are the nodes on which open transactions may finish when the pooler leaves them.
	Gentle []string
	// Hold makes clients wait between transactions.
	Hold bool
	// Closed stops the pooler, so that clients which know other nodes go there at once.
	Closed bool
	// Orders name the databases whose clients go to another cluster.
	Orders forwarding.Orders
}

func (p *Pooler) follow(ctx context.Context, backend string, route Route) (quiet bool, err error) {
	forwardsAnew := !route.Orders.SameRoutes(p.orders)
	p.backend, p.orders, p.loaded = backend, route.Orders, p.loaded && !forwardsAnew
	if route.Closed {
		err := p.close(ctx)
		return route.Hold && err == nil, err
	}
	now, err := p.look(ctx)
	if err != nil {
		if _, err := p.files(backend).Write(); err != nil {
			return false, err
		}
		if err := os.MkdirAll(socketDirectory(p.name), 0o755); err != nil {
			return false, err
		}
		unit := Daemon(p.name)
		if err := unit.Start(ctx); err != nil {
			return false, err
		}
		if now, err = p.look(ctx); err != nil {
			return false, fmt.Errorf("%s does not answer: %w", unit, err)
		}
	}

	sound := false
	if forwardsAnew {
		p.awaitLogins(ctx)
	} else if p.reads() && backend != now.backend && (now.backend == "" || slices.Contains(route.Gentle, now.backend)) {
		sound = loginsWork(p.awaitLogins(ctx))
	}
	if route.Hold && !now.paused {
		if now.quiet, err = p.pause(ctx); err != nil {
			return false, err
		}
	}
	if backend != now.backend || !p.loaded {
		if backend != now.backend || now.paused {
			p.moved, p.mayHaveFailed = true, p.mayHaveFailed || !sound || now.paused
		}
		if err := p.load(ctx, backend); err != nil {
			return false, err
		}
	}
	if route.Hold && backend != now.backend && !now.quiet {
		return false, p.endMostStuck(ctx, route.Gentle)
	} else if route.Hold {
		return now.quiet, nil
	}
	return false, p.release(ctx, now, backend, route.Gentle)
}

// release lets the clients go on. It also ends what an agent that died has left paused.
func (p *Pooler) release(ctx context.Context, now state, backend string, gentle []string) error {
	var commands []string
	if now.paused {
		commands = append(commands, "RESUME")
	}
	for _, database := range now.killed {
		commands = append(commands, "RESUME "+quote(database))
	}
	if err := p.commands(ctx, commands...); err != nil {
		return err
	}
	if p.moved {
		return p.settle(ctx, backend, gentle)
	}
	return p.stopWarming(ctx)
}

func (p *Pooler) load(ctx context.Context, backend string) error {
	if _, err := p.files(backend).Write(); err != nil {
		return err
	}
	if _, err := p.command(ctx, "RELOAD"); err != nil {
		return err
	}
	// RELOAD reports success even when the file does not load.
	after, err := p.look(ctx)
	if err == nil && after.backend != backend {
		return fmt.Errorf("the %s pooler did not load its configuration; see its journal", p.name)
	}
	p.loaded = err == nil
	return err
}

// close gives open transactions as long as a switchover does, and lets no other begin.
func (p *Pooler) close(ctx context.Context) error {
	unit := Daemon(p.name)
	if up, err := unit.Up(ctx); !up {
		return err
	}
	var now state
	var err error
	now.quiet, err = p.pause(ctx)
	// A pooler that does not answer is not waited for.
	for began := time.Now(); err == nil && !now.quiet && time.Since(began) < decide.DrainLimit; now, err = p.look(ctx) {
		time.Sleep(p.config.Timing().Poll / 5)
	}
	return unit.Stop(ctx)
}

// pause waits only a moment for the answer, which comes when the last transaction has ended.
// pgbouncer stays paused when the connection that asked for it goes away.
func (p *Pooler) pause(ctx context.Context) (quiet bool, err error) {
	const moment = 20 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, p.config.Timing().Request())
	defer cancel()
	err = p.console.Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		frontend := conn.PgConn().Frontend()
		frontend.Send(&pgproto3.Query{String: "PAUSE"})
		if err := frontend.Flush(); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, moment)
		defer cancel()
		answer, _ := conn.PgConn().ReceiveMessage(ctx) // the next look shows what came of it
		_, quiet = answer.(*pgproto3.CommandComplete)
		return nil
	})
	return quiet, err
}
