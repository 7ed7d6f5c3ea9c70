package pgbouncer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"pgkeel/agent/internal/model/spec"
)

// These are in seconds. The first two are pgbouncer's defaults: a session whose password has been rotated lives on
// the server connections that are open.
const serverLifetime, idleTimeout, crowdedIdleTimeout = 3600, 600, 30

// Usage is one look at a pooler's clients.
type Usage struct {
	// Endpoint is the pooler's name, and Backend the node that it points at.
	Endpoint, Backend string
	// PoolSize is the limit in force. It is 0 before the first client.
	PoolSize int
	// Pools leaves out pgkeel's own.
	Pools []Pool
}

// Pool is what one role has in one database.
type Pool struct {
	Database, Role string
	// Clients includes the Waiting ones, and Servers the Busy ones.
	Clients, Waiting, Servers, Busy int
	LongestWait                     time.Duration
}

// InUse counts the pools that hold a server connection, or are about to.
func (u Usage) InUse() (count int) {
	for _, pool := range u.Pools {
		if pool.Servers+pool.Waiting > 0 {
			count++
		}
	}
	return count
}

// Usage asks the running pooler.
func (p *Pooler) Usage(ctx context.Context) (Usage, error) {
	now, err := p.look(ctx)
	if err != nil {
		return Usage{}, err
	}
	usage := Usage{Endpoint: p.name, Backend: now.backend, PoolSize: now.poolSize}
	rows, err := p.command(ctx, "SHOW POOLS")
	for _, row := range rows {
		if row["database"] == "pgbouncer" || row["user"] == spec.PoolerRole {
			continue
		}
		usage.Pools = append(usage.Pools, Pool{
			Database: row["database"], Role: row["user"],
			Clients: sum(row, "cl_active", "cl_waiting"), Waiting: sum(row, "cl_waiting"),
			Servers: sum(row, "sv_active", "sv_idle", "sv_used", "sv_tested", "sv_login"), Busy: sum(row, "sv_active"),
			LongestWait: time.Duration(sum(row, "maxwait")) * time.Second,
		})
	}
	return usage, err
}

func sum(row map[string]string, columns ...string) (total int) {
	for _, column := range columns {
		count, _ := strconv.Atoi(row[column]) // a column that this version lacks counts nothing
		total += count
	}
	return total
}

// Resize sets the limit of every pool until the next reload. It ends no transaction.
func (p *Pooler) Resize(ctx context.Context, usage Usage, size int) error {
	if usage.PoolSize != size && usage.PoolSize != 0 {
		idle := idleTimeout
		if size < p.config.PoolSize(0, 0) {
			idle = crowdedIdleTimeout // a pool that nobody uses gives its share back
		}
		for _, setting := range []string{fmt.Sprint("server_idle_timeout = ", idle), fmt.Sprint("default_pool_size = ", size)} {
			if _, err := p.command(ctx, "SET "+setting); err != nil {
				return err
			}
		}
	}
	// pgbouncer closes only a surplus that is idle, and a pool whose queue moves has none. A short life
	// ends connections as they come free. RECONNECT would also fail the clients that wait for a login.
	shed := slices.ContainsFunc(usage.Pools, func(pool Pool) bool {
		return pool.Servers > size && pool.Waiting > 0 && pool.LongestWait < 5*time.Second
	})
	lifetime := serverLifetime
	if shed {
		lifetime = 1
	} else if !p.shedding {
		return nil
	}
	_, err := p.command(ctx, fmt.Sprint("SET server_lifetime = ", lifetime))
	p.shedding = shed || err != nil
	return err
}

// ErrLoggingIn says that Renew is to be tried again: it would end a login, and fail the clients that wait for it.
var ErrLoggingIn = errors.New("a session is logging in")

// Renew replaces the clients' sessions as they come free.
func (p *Pooler) Renew(ctx context.Context) error {
	pools, err := p.command(ctx, "SHOW POOLS")
	databases := map[string]bool{}
	for _, pool := range pools {
		if database := pool["database"]; database != "pgbouncer" && database != loginDatabase {
			if databases[database] = true; sum(pool, "sv_login") > 0 {
				return ErrLoggingIn
			}
		}
	}
	for database := range databases {
		_, failure := p.command(ctx, "RECONNECT "+quote(database))
		err = errors.Join(err, failure)
	}
	return err
}
