package provision

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
)

// adminRole has all that an admin may do. images/library/admin.c adds what cannot be granted.
const adminRole = "pgkeel_admin"

const (
	// Left out: those that reach the server's files or programs, the connections that are reserved for the cluster,
	// and pg_write_all_data, with which an admin could enter a job for the superuser in pg_cron's table.
	adminsBuiltinRoles = `pg_checkpoint, pg_create_subscription, pg_maintain, pg_monitor, pg_read_all_data, pg_signal_backend`
	adminsParameters   = `session_replication_role, deadlock_timeout, temp_file_limit, track_functions, track_io_timing, lc_messages,
		log_statement, log_duration, log_min_duration_statement, log_min_error_statement, log_lock_waits, log_temp_files,
		"pgaudit.log", "pgaudit.role", "pg_stat_statements.track", "auto_explain.log_min_duration"`
)

func adminGrants(c spec.Config) (grants []string) {
	if !c.HasAdmin() {
		return nil
	}
	grants = []string{
		"GRANT " + adminsBuiltinRoles + " TO " + adminRole + " WITH ADMIN OPTION",
		"GRANT SET ON PARAMETER " + adminsParameters + " TO " + adminRole + " WITH GRANT OPTION",
		"GRANT CONNECT ON DATABASE template1 TO " + adminRole, // for pg_dumpall
	}
	for _, role := range slices.Sorted(maps.Keys(c.Roles)) {
		if group, member, ok := adminMembership(c, role); ok {
			grants = append(grants, "GRANT "+group+" TO "+member+" WITH ADMIN OPTION")
		}
	}
	return grants
}

// adminMembership makes a role one of the admins, or else one that they may act as and alter.
func adminMembership(c spec.Config, role string) (group, member string, ok bool) {
	if c.Roles[role].Admin {
		return adminRole, name(role), true
	}
	return name(role), adminRole, c.HasAdmin() && !belongsToAdmin(c, role, map[string]bool{})
}

func belongsToAdmin(c spec.Config, role string, seen map[string]bool) bool {
	seen[role] = true
	return c.Roles[role].Admin || slices.ContainsFunc(c.Roles[role].MemberOf, func(group string) bool {
		return !seen[group] && belongsToAdmin(c, group, seen)
	})
}

// openDatabasesToAdmins relies on the library, which follows each CREATE EXTENSION with the grants that are due in that database.
func openDatabasesToAdmins(ctx context.Context, conn *pgx.Conn, c spec.Config) error {
	if !c.HasAdmin() {
		return nil
	}
	databases, err := names(ctx, conn, `SELECT datname::text FROM pg_database WHERE datallowconn AND datconnlimit <> -2 AND datname <> current_database()`)
	for _, database := range databases {
		failure := session.Local(c, database).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
			return execute(ctx, conn, `CREATE EXTENSION IF NOT EXISTS plpgsql`)
		})
		if failure != nil && !isGone(failure) {
			err = errors.Join(err, fmt.Errorf("database %q: %w", database, failure))
		}
	}
	return err
}
