package provision

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
)

// ShieldOwnRoles is for the programs whose logins the agent cannot word: the poolers, the exporters, repmgr and
// pgBackRest. A setting of a role in one database outranks all others, and they all log in to pgkeel's own.
// It also opens the reserved connections to the roles that are no superusers.
func ShieldOwnRoles(ctx context.Context, conn *pgx.Conn) error {
	// SET cannot spell an empty list, but this session has one.
	statements, err := names(ctx, conn, `
		SELECT format('ALTER ROLE %I IN DATABASE %I SET %I %s', rolname, datname, key, coalesce('= ' || quote_literal(nullif(value, '')), 'FROM CURRENT'))
		FROM pg_roles, pg_database, jsonb_each_text($2)
		WHERE rolname = ANY ($1::text[]) AND datname = current_database() AND NOT EXISTS (
			SELECT FROM pg_db_role_setting, unnest(setconfig) entry
			WHERE (setrole, setdatabase) = (pg_roles.oid, pg_database.oid) AND lower(entry) = lower(key || '=' || value))
		UNION ALL
		SELECT format('GRANT pg_use_reserved_connections TO %I', rolname) FROM pg_roles
		WHERE rolname = ANY ($1::text[]) AND NOT pg_has_role(oid, 'pg_use_reserved_connections', 'USAGE')`,
		spec.OwnRoles, session.Settings)
	if err != nil || len(statements) == 0 {
		return err
	}
	return execute(ctx, conn, strings.Join(statements, "; "))
}
