package provision

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// Retiring is done in the catalog, so it outlasts failovers and restarts, and reaches a standby cluster in order with the commits.
// The table pgkeel.reopenings has the statements that undo it. The table pgkeel.retired exists once no client can commit any more.

var errRetired = errors.New("this cluster is retired, and takes no change until `pgkeel retire --cancel`")

// Retire closes every database but pgkeel's own, and returns once all their sessions have ended. It can be repeated.
func Retire(ctx context.Context, conn *pgx.Conn) error {
	// A limit would let background workers in. Tools that a superuser runs need the two that initdb makes.
	err := execute(ctx, conn, `SET synchronous_commit = on`, `DO $$ DECLARE d record; BEGIN
		CREATE TABLE IF NOT EXISTS pgkeel.reopenings (database oid PRIMARY KEY, options text NOT NULL);
		FOR d IN SELECT oid, datname, datconnlimit FROM pg_database WHERE datallowconn AND datconnlimit <> -2 AND datname <> current_database() LOOP
			INSERT INTO pgkeel.reopenings VALUES (d.oid, 'ALLOW_CONNECTIONS true CONNECTION LIMIT ' || d.datconnlimit) ON CONFLICT DO NOTHING;
			EXECUTE format('ALTER DATABASE %I ALLOW_CONNECTIONS %s CONNECTION LIMIT 0', d.datname, (d.datname IN ('postgres', 'template1'))::text);
		END LOOP; END $$`)
	if err != nil {
		return err
	}
	for {
		// A login that was let in just before holds its database's lock until it shows among the sessions.
		var logins, sessions int
		err := conn.QueryRow(ctx, `SELECT count(*) FROM pg_locks JOIN pgkeel.reopenings r ON objid = r.database WHERE classid = 'pg_database'::regclass`).Scan(&logins)
		if err == nil {
			err = conn.QueryRow(ctx, `
				SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
				WHERE datname <> current_database() AND backend_type <> 'autovacuum worker'`).Scan(&sessions)
		}
		if err != nil {
			return err
		} else if logins+sessions == 0 {
			return execute(ctx, conn, `CREATE TABLE IF NOT EXISTS pgkeel.retired ()`)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// Closed reports whether Retire has begun, and has not been undone.
func Closed(ctx context.Context, conn *pgx.Conn) (closed bool, err error) {
	err = conn.QueryRow(ctx, `SELECT to_regclass('pgkeel.reopenings') IS NOT NULL`).Scan(&closed)
	return closed, err
}

// Unretire takes the word back that no client can commit. It has to reach the archive before Reopen lets one in.
func Unretire(ctx context.Context, conn *pgx.Conn) error {
	return execute(ctx, conn, `DROP TABLE IF EXISTS pgkeel.retired`)
}

// Reopen opens the databases that Retire has closed, if any.
func Reopen(ctx context.Context, conn *pgx.Conn) error {
	return execute(ctx, conn, `DO $$ DECLARE d record; BEGIN IF to_regclass('pgkeel.reopenings') IS NOT NULL THEN
		FOR d IN SELECT datname, options FROM pgkeel.reopenings JOIN pg_database ON oid = database LOOP
			EXECUTE format('ALTER DATABASE %I %s', d.datname, d.options);
		END LOOP;
		DROP TABLE IF EXISTS pgkeel.reopenings, pgkeel.retired;
	END IF; END $$`)
}
