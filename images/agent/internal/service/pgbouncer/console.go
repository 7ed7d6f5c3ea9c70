package pgbouncer

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// state is what the admin console tells of a running pooler.
type state struct {
	backend   string
	databases []string
	// killed are the databases that KILL has left paused.
	killed []string
	paused bool
	// poolSize is that of the clients' pools, or 0 while there are none.
	poolSize int
	// quiet is set when it is paused and has let go of every server.
	quiet bool
}

func (p *Pooler) look(ctx context.Context) (state, error) {
	var now state
	databases, err := p.command(ctx, "SHOW DATABASES")
	if err != nil {
		return now, err
	}
	connected := false
	for _, database := range databases {
		name := database["name"]
		if name == "pgbouncer" {
			continue
		}
		now.databases = append(now.databases, name)
		if database["paused"] == "1" {
			now.killed = append(now.killed, name)
		}
		if name != loginDatabase {
			now.poolSize = sum(database, "pool_size")
		}
		connected = connected || database["current_connections"] != "0"
		for node, entry := range p.config.Nodes {
			if name == loginDatabase && entry.Address == database["host"] {
				now.backend = node
			}
		}
	}

	flags, err := p.command(ctx, "SHOW STATE")
	for _, flag := range flags {
		now.paused = now.paused || flag["key"] == "paused" && flag["value"] == "yes"
	}
	now.quiet = now.paused && !connected
	return now, err
}

// command uses the simple protocol, the only one that the console speaks.
func (p *Pooler) command(ctx context.Context, text string) (rows []map[string]string, err error) {
	err = p.admin.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		results, err := conn.PgConn().Exec(ctx, text).ReadAll()
		for _, result := range results {
			for _, values := range result.Rows {
				row := make(map[string]string, len(values))
				for i, field := range result.FieldDescriptions {
					row[field.Name] = string(values[i])
				}
				rows = append(rows, row)
			}
		}
		return err
	})
	return rows, err
}
