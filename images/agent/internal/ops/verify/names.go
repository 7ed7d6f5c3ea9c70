package verify

import (
	"context"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
)

// A TOAST table's own name would tell the DBA nothing.
const relationName = `
	SELECT CASE
		WHEN relkind = 't' THEN 'the TOAST data of table ' || (SELECT oid::regclass FROM pg_class WHERE reltoastrelid = found.oid)
		WHEN relkind = 'i' THEN 'index ' || oid::regclass
		WHEN relkind = 'S' THEN 'sequence ' || oid::regclass
		WHEN relkind = 'm' THEN 'materialized view ' || oid::regclass
		ELSE 'table ' || oid::regclass END
	FROM pg_class found WHERE oid = pg_filenode_relation($1, $2)`

// Name fills in each file's database and relation, from the first of those nodes that can tell.
// A file is worth reporting without them, so no failure here is an error.
func Name(ctx context.Context, c spec.Config, damage []Damage, nodes ...string) {
	for i := range damage {
		for _, node := range nodes {
			if damage[i].name(ctx, c, node) == nil {
				break
			}
		}
	}
}

func (d *Damage) name(ctx context.Context, c spec.Config, node string) error {
	ctx, cancel := context.WithTimeout(ctx, c.Timing().DeadConnection())
	defer cancel()
	file, _ := d.File.Name()
	target := session.Node(c, node)
	if file.Database != 0 {
		err := target.Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
			return conn.QueryRow(ctx, `SELECT datname FROM pg_database WHERE oid = $1`, file.Database).Scan(&d.Database)
		})
		if err != nil {
			return err
		}
		target = target.In(d.Database)
	}

	// PostgreSQL's zero means the database's own tablespace, which need not be the one that base is.
	const base, global = 1663, 1664
	if file.Database == 0 {
		file.Tablespace = global
	} else if file.Tablespace == 0 {
		file.Tablespace = base
	}
	return target.Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, relationName, file.Tablespace, file.Node).Scan(&d.Relation)
	})
}
