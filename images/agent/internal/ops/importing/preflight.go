package importing

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"pgkeel/agent/internal/model/spec"
)

// preflight changes nothing, and fails with all that keeps the import of these databases from beginning.
func preflight(ctx context.Context, c spec.Config, databases []string) error {
	var failures []error
	for _, database := range databases {
		l, err := connect(ctx, c, declaredSource(c), database)
		if err == nil {
			err = l.preflight(ctx, len(databases))
			l.close(ctx)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("database %q: %w", database, err))
		}
	}
	return errors.Join(failures...)
}

func (l *link) preflight(ctx context.Context, newDatabases int) error {
	if theirs, ours := l.source.major(), l.target.major(); theirs < 10 {
		return errTooOld
	} else if theirs > ours {
		return fmt.Errorf("the source has PostgreSQL %d and this cluster %d: an import is no way to downgrade. Use an image with %d or later", theirs, ours, theirs)
	}
	var f findings
	f.name("the source is %s: " + givePrimary + ".")(texts(ctx, l.source, `SELECT 'a standby' WHERE pg_is_in_recovery()`))
	for _, s := range []side{l.source, l.target} {
		if _, err := s.gate(ctx); err != nil {
			return err
		}
		f.name("%s needs wal_level = logical (on RDS, rds.logical_replication = 1), and has %s.", s.name)(texts(ctx, s,
			`SELECT setting FROM pg_settings WHERE name = 'wal_level' AND setting <> 'logical'`))
	}
	f.name("it already has tables on this cluster: %s. Import into an empty database.")(l.target.relationNames(ctx, `relkind IN ('r', 'p')`))
	f.name("this cluster's image lacks the extensions %s.")(l.missingExtensions(ctx))
	l.checkRoom(ctx, &f, newDatabases)
	l.checkPrivileges(ctx, &f)
	if !l.login.AllowAllTablesPublications {
		f.name("the source's own subscribers would stall at the import's tables. Prepare them as the manual says, and set allow_all_tables_publications. " +
			"These publications are for all tables: %s.")(texts(ctx, l.source, `SELECT pubname FROM pg_publication WHERE puballtables`))
	}
	if len(f.sentences) > 0 {
		return errors.New(strings.TrimSuffix(strings.Join(f.sentences, " Also, "), "."))
	}
	return f.err
}

func (l *link) missingExtensions(ctx context.Context) ([]string, error) {
	used, err := texts(ctx, l.source, `SELECT extname FROM pg_extension ORDER BY 1`)
	if err != nil {
		return nil, err
	}
	available, err := texts(ctx, l.target, `SELECT name FROM pg_available_extensions`)
	return slices.DeleteFunc(used, func(name string) bool { return slices.Contains(available, name) }), err
}

// checkRoom asks for what each database keeps, and for one table's copy at a time.
func (l *link) checkRoom(ctx context.Context, f *findings, newDatabases int) {
	const short = `SELECT name || ' to at least ' || needed FROM pg_settings JOIN (VALUES %s) need (name, needed) USING (name) WHERE setting::int < needed`
	const slots, senders = `('max_replication_slots', (SELECT count(*) FROM pg_replication_slots) + $1::int)`, `('max_wal_senders', (SELECT count(*) FROM pg_stat_replication) + $1::int)`
	f.name("on the source, raise %s.")(texts(ctx, l.source, fmt.Sprintf(short, slots+", "+senders), newDatabases+1))
	// The schema is made in one transaction, which locks each table, sequence and key.
	relations, err := one[int](ctx, l.source, `SELECT count(*) FROM pg_class WHERE oid >= 16384`)
	f.fail(err)
	f.name("in postgresql_settings, raise %s.")(texts(ctx, l.target, fmt.Sprintf(short, slots+`, ('max_logical_replication_workers', $2::int + 1),
		('max_worker_processes', $2::int + 2), ('max_locks_per_transaction', $3::int / current_setting('max_connections')::int)`), newDatabases, len(l.login.Databases), relations))
}

func (l *link) checkPrivileges(ctx context.Context, f *findings) {
	user := l.login.User
	if conn, err := l.login.connect(ctx, l.database, map[string]string{"replication": "database"}); err != nil {
		f.add("%s must have REPLICATION on the source (on RDS, the role rds_replication; on pgkeel, admin = true): %v.", user, err)
	} else {
		_ = conn.Close(ctx) // it was only a try
	}
	f.name("%s needs CREATE on the source's database, as a member of its owner %s has.", user)(texts(ctx, l.source,
		`SELECT datdba::regrole FROM pg_database WHERE datname = current_database() AND NOT has_database_privilege(oid, 'CREATE')`))
	f.name("%s must be a member of the roles that own the source's tables and sequences: %s.", user)(texts(ctx, l.source,
		`SELECT DISTINCT relowner::regrole::text `+relations(`relkind IN ('r', 'p', 'S') AND NOT pg_has_role(relowner, 'USAGE')`)))
	f.name("%s needs USAGE on the source's schemas %s.", user)(texts(ctx, l.source,
		`SELECT DISTINCT nspname `+relations(`relkind IN ('r', 'p', 'S') AND NOT has_schema_privilege(n.oid, 'USAGE')`)))
	f.name("%s needs BYPASSRLS on the source, to see all rows of %s.", user)(l.source.relationNames(ctx, `relkind = 'r' AND row_security_active(c.oid)`))
}
