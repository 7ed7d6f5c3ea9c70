package pgbouncer

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"pgkeel/agent/internal/model/spec"
)

// A pool remembers a login that has failed or was cut short. For as long as it then has no server at all, it turns
// each new transaction away. So after a move, the pools are brought to their first login as soon as can be.

// endMostStuck lets their clients connect again while the rest are held. One in each pool is left for settle.
func (p *Pooler) endMostStuck(ctx context.Context, gentle []string) error {
	servers, err := p.command(ctx, "SHOW SERVERS")
	stuck := serverList(servers).stuck(p.config, gentle)
	var most serverList
	for i, server := range stuck {
		if slices.ContainsFunc(stuck[:i], func(other row) bool { return samePool(server, other) }) {
			most = append(most, server)
		}
	}
	return errors.Join(err, p.endClientsOf(ctx, most))
}

// settle ends the transactions that are stuck on a server which the pooler has left, and no others.
func (p *Pooler) settle(ctx context.Context, backend string, gentle []string) error {
	// This makes a pool whose clients are all idle log in too.
	p.warmingSince = time.Now()
	if err := p.commands(ctx, "SET min_pool_size = 1"); err != nil {
		return err
	}

	const loginTime, pause = 100 * time.Millisecond, 5 * time.Millisecond
	var servers, stuck serverList
	for began := time.Now(); ; time.Sleep(pause) {
		var err error
		if servers, err = p.command(ctx, "SHOW SERVERS"); err != nil {
			return err
		}
		stuck = servers.stuck(p.config, append(slices.Clone(gentle), backend))
		if p.reads() {
			// A read replica that has left the spec may still be finishing its transactions.
			stuck = slices.DeleteFunc(stuck, func(server row) bool { return !isNode(p.config, server) })
		}
		// A stuck server counts as one, and so covers the time until that login.
		if !slices.ContainsFunc(stuck, servers.awaitsFirstLogin) || time.Since(began) > loginTime {
			break
		}
	}
	err := errors.Join(p.endClientsOf(ctx, stuck), p.resetLogins(ctx, stuck))
	p.moved, p.mayHaveFailed = err != nil, p.mayHaveFailed && err != nil
	return err
}

// resetLogins uses KILL, since nothing else reaches a client that is logging in, or makes a pool without clients forget.
// It also ends a client that comes right after the look at the pools, so a pool with nothing to forget is spared.
func (p *Pooler) resetLogins(ctx context.Context, stuck serverList) error {
	ofLogins := func(r row) bool { return r["database"] == loginDatabase }
	pools, err := p.command(ctx, "SHOW POOLS")
	unused := p.mayHaveFailed && slices.ContainsFunc(pools, func(pool row) bool {
		return ofLogins(pool) && sum(pool, "cl_active", "cl_waiting", "sv_active", "sv_idle", "sv_login") == 0
	})
	if err != nil || !unused && !slices.ContainsFunc(stuck, ofLogins) {
		return err
	}
	return p.killLogins(ctx)
}

// stopWarming lets a pool that nobody uses give its share of the connections back again.
func (p *Pooler) stopWarming(ctx context.Context) error {
	if p.warmingSince.IsZero() || time.Since(p.warmingSince) < p.config.Timing().Grace() {
		return nil
	}
	err := p.commands(ctx, "SET min_pool_size = 0")
	if err == nil {
		p.warmingSince = time.Time{}
	}
	return err
}

func (p *Pooler) endClientsOf(ctx context.Context, servers serverList) error {
	if len(servers) == 0 {
		return nil
	}
	clients, err := p.command(ctx, "SHOW CLIENTS")
	for _, client := range clients {
		if !slices.ContainsFunc(servers, func(server row) bool { return server["ptr"] == client["link"] && server["link"] == client["ptr"] }) {
			continue
		}
		if err := p.commands(ctx, "KILL_CLIENT "+client["id"]); err != nil && !strings.Contains(err.Error(), "client not found") {
			return err
		}
	}
	return err
}

// serverList has rows of SHOW SERVERS.
type serverList []row

// stuck returns those that work for a client on none of these nodes.
func (l serverList) stuck(c spec.Config, nodes []string) serverList {
	return slices.DeleteFunc(slices.Clone(l), func(server row) bool {
		forwarded := server["port"] != strconv.Itoa(c.Ports.PostgreSQL)
		return server["state"] != "active" || forwarded || slices.ContainsFunc(nodes, func(name string) bool { return c.Nodes[name].Address == server["addr"] })
	})
}

// awaitsFirstLogin reports whether the pool of that server is logging in, and has only servers from before the move.
func (l serverList) awaitsFirstLogin(of row) (loggingIn bool) {
	for _, server := range l {
		switch {
		case !samePool(server, of):
		case server["state"] == "new":
			loggingIn = true
		case server["close_needed"] == "0":
			return false
		}
	}
	return loggingIn
}

func isNode(c spec.Config, server row) bool {
	return slices.ContainsFunc(c.Names(), func(name string) bool { return c.Nodes[name].Address == server["addr"] })
}

func samePool(a, b row) bool { return a["database"] == b["database"] && a["user"] == b["user"] }
