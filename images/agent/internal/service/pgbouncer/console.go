package pgbouncer

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// row is one line of an answer, by column.
type row = map[string]string

// state is what the admin console tells of a running pooler.
type state struct {
	backend string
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

func (p *Pooler) commands(ctx context.Context, texts ...string) error {
	for _, text := range texts {
		if _, err := p.command(ctx, text); err != nil {
			return err
		}
	}
	return nil
}

// command uses the simple protocol, the only one that the console speaks.
func (p *Pooler) command(ctx context.Context, text string) (rows []row, err error) {
	err = p.admin.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		results, err := conn.PgConn().Exec(ctx, text).ReadAll()
		for _, result := range results {
			for _, values := range result.Rows {
				columns := make(row, len(values))
				for i, field := range result.FieldDescriptions {
					columns[field.Name] = string(values[i])
				}
				rows = append(rows, columns)
			}
		}
		return err
	})
	return rows, err
}
