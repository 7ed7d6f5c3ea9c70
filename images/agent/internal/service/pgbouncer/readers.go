package pgbouncer

import (
	"context"
	"os"
	"slices"
	"time"

	"pgkeel/agent/internal/model/spec"
)

// read_only has a process for each server that it may read from. One process with a list of hosts would not do:
// pgbouncer checks each server's certificate against the whole list, and sends a cancel request to any of them.

// Readers names the processes that read_only may have. The units of the image know these names.
var Readers = []string{Reader, "read_only_2", "read_only_3", "read_only_4", "read_only_5", "read_only_6", "read_only_7", "read_only_8"}

// ReadersOn returns those that run on this node. One that has been started stays until the next boot, since it may have clients.
func ReadersOn(s spec.Spec) []string {
	count := min(max(len(s.Copies())-1, 1), len(Readers))
	for ; count < len(Readers); count++ {
		if _, err := os.Stat(socketDirectory(Readers[count])); err != nil {
			break
		}
	}
	return Readers[:count]
}

// ReadOnly returns the poolers before the standbys and the read replicas.
func ReadOnly(c spec.Config) (endpoint Endpoint) {
	for _, name := range ReadersOn(c.Spec) {
		endpoint = append(endpoint, newPooler(c, name, c.Ports.ReadOnly))
	}
	return endpoint
}

func (p *Pooler) reads() bool { return slices.Contains(Readers, p.name) }

// deal gives each process one of the backends, and each backend as many processes as another, or one more.
// It moves as few as it can from where they are.
func deal(current, backends []string) []string {
	dealt, load := make([]string, len(current)), map[string]int{}
	least, spare := len(current)/len(backends), len(current)%len(backends)
	for i, backend := range current {
		if !slices.Contains(backends, backend) || load[backend] > least || load[backend] == least && spare == 0 {
			continue
		}
		if load[backend] == least {
			spare--
		}
		dealt[i] = backend
		load[backend]++
	}
	for i := range dealt {
		if dealt[i] == "" {
			dealt[i] = slices.MinFunc(backends, func(a, b string) int { return load[a] - load[b] })
			load[dealt[i]]++
		}
	}
	return dealt
}

// awaitLogins comes before a move from a server that works. The reload would end a login, and fail the clients that wait for it.
// It returns the pools as it last saw them.
func (p *Pooler) awaitLogins(ctx context.Context) (pools []row) {
	const patience, pause = 500 * time.Millisecond, 5 * time.Millisecond
	for began := time.Now(); time.Since(began) < patience; time.Sleep(pause) {
		pools, _ = p.command(ctx, "SHOW POOLS") // the reload tells of a console that does not answer
		if !slices.ContainsFunc(pools, func(pool row) bool { return sum(pool, "sv_login") > 0 }) {
			break
		}
	}
	return pools
}

// loginsWork reports whether the pool that looks roles up has a server, and no login that a reload would cut short.
func loginsWork(pools []row) bool {
	return slices.ContainsFunc(pools, func(pool row) bool {
		return pool["database"] == loginDatabase && sum(pool, "sv_login") == 0 && sum(pool, "sv_active", "sv_idle", "sv_used") > 0
	})
}
