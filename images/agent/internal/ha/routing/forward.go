package routing

import (
	"context"
	"errors"
	"log"
	"sync"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/pace"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/service/forwarding"
	"pgkeel/agent/internal/service/pgbouncer"
)

// poolers have two masters: the routes, and the orders of a cutover.
type poolers struct {
	mu                  sync.Mutex
	readWrite, readOnly pgbouncer.Endpoint
	routes              decide.Routes
	orders              forwarding.Orders
}

// newPoolers starts from the last orders, so that a node that boots sends no client to a database which has moved.
func newPoolers(c spec.Config) *poolers {
	orders, err := disk.Recover[forwarding.Orders](paths.Forwarding)
	if err != nil {
		log.Print(err) // the primary has them too
	}
	return &poolers{readWrite: pgbouncer.ReadWrite(c), readOnly: pgbouncer.ReadOnly(c), orders: orders}
}

// follow makes the change, and reports whether read_write then holds its clients with no transaction open.
func (p *poolers) follow(ctx context.Context, change func()) (idle bool, writeErr, readErr error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if change(); p.routes.Primary == "" {
		return false, nil, nil
	}
	reads := readRoute(p.routes)
	reads.Orders = p.orders
	var following sync.WaitGroup
	following.Go(func() { _, readErr = p.readOnly.Follow(ctx, reads) })
	idle, writeErr = p.readWrite.Follow(ctx, pgbouncer.Route{
		Backends: []string{p.routes.Primary}, Hold: p.routes.Hold || p.orders.Holds(), Closed: p.routes.Closed, Orders: p.orders,
	})
	following.Wait()
	return idle, writeErr, readErr
}

// Forward has the poolers obey a cutover. It fails whenever the primary is away, or has the first release, and tells nobody: the cutover does.
func (r *Router) Forward(ctx context.Context) {
	saved, _ := disk.Load[forwarding.Orders](paths.Forwarding) // newPoolers has told
	if r.config.IsReplica(r.config.Self) || !forwarding.Wanted(r.config.Spec) && len(saved.Hosts) == 0 {
		return
	}
	listener := forwarding.Listener{Config: r.config, Accepts: pgbouncer.CanForward, Obey: func(orders forwarding.Orders) (bool, error) {
		for database := range saved.Hosts {
			if _, listed := orders.Hosts[database]; !listed {
				orders.Hosts[database] = ""
			}
		}
		if len(orders.Hosts) == 0 {
			return true, nil
		}
		idle, writeErr, readErr := r.poolers.follow(ctx, func() { r.poolers.orders = orders })
		if !orders.SameRoutes(saved) {
			log.Printf("forwarding databases to other clusters: %q", orders.Hosts)
			r.problems.Note("note where clients are forwarded", disk.Save(paths.Forwarding, orders))
			saved = orders
		}
		return idle || !orders.Holds(), errors.Join(writeErr, readErr)
	}}
	primary := func() string {
		if latest := r.loop.Latest(); latest != nil {
			return latest.View.Routes.Primary
		}
		return ""
	}
	for range pace.Every(ctx, r.config.Timing().Check(time.Second)) {
		if node := primary(); node != "" {
			_ = listener.Listen(ctx, node, func() bool { return primary() == node })
		}
	}
}
