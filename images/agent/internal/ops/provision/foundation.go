// Package provision makes the roles, databases, extensions and foreign servers that the spec declares, and pgkeel's own.
package provision

import (
	"context"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
)

// Foundation returns the statements that a new server runs once, in pgkeel's own database.
func Foundation(c spec.Config) []string {
	return []string{
		`CREATE ROLE ` + spec.RepmgrRole + ` LOGIN SUPERUSER REPLICATION PASSWORD ` + password(c, spec.RepmgrRole, c.Secrets.Internal.Repmgr),
		`CREATE ROLE ` + spec.PoolerRole + ` LOGIN IN ROLE pg_monitor PASSWORD ` + password(c, spec.PoolerRole, c.Secrets.Internal.Pooler),
		`CREATE ROLE ` + spec.MonitorRole + ` LOGIN CONNECTION LIMIT 5 IN ROLE pg_monitor`,
		`ALTER ROLE ` + spec.MonitorRole + ` SET log_statement = none`,
		`REVOKE ALL ON DATABASE postgres, template1, ` + session.Database + ` FROM PUBLIC`,
		`GRANT CONNECT ON DATABASE ` + session.Database + ` TO ` + spec.PoolerRole + `, ` + spec.MonitorRole,
		`CREATE EXTENSION repmgr`,
		`CREATE SCHEMA pgkeel`,
		`GRANT USAGE ON SCHEMA pgkeel TO ` + spec.PoolerRole,

		// Poolers never learn a superuser's secret, so none can log in through them.
		`CREATE FUNCTION pgkeel.login(wanted text) RETURNS TABLE (name text, secret text)
			LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
			SELECT rolname::text, rolpassword FROM pg_authid
			WHERE rolname = wanted AND rolcanlogin AND NOT rolsuper AND coalesce(rolvaliduntil > now(), true) $$`,
		`REVOKE ALL ON FUNCTION pgkeel.login FROM PUBLIC`,
		`GRANT EXECUTE ON FUNCTION pgkeel.login TO ` + spec.PoolerRole,

		`CREATE TABLE pgkeel.withdrawals (statement text PRIMARY KEY)`,
		`CREATE TABLE pgkeel.provisioned AS SELECT '' AS digest`,

		`CREATE TABLE pgkeel.probe (written timestamptz NOT NULL)`,
		`INSERT INTO pgkeel.probe VALUES (now())`,
		`GRANT UPDATE ON pgkeel.probe TO ` + spec.PoolerRole,
	}
}

// Upgrade adds what the first release lacks. It can be repeated.
func Upgrade(ctx context.Context, conn *pgx.Conn) error {
	return execute(ctx, conn, `DO $upgrade$ BEGIN IF to_regclass('pgkeel.slots') IS NULL THEN
		CREATE TABLE pgkeel.slots (name text PRIMARY KEY, database text NOT NULL, timeline bigint NOT NULL, lost timestamptz);
		CREATE FUNCTION pgkeel.timeline() RETURNS bigint LANGUAGE sql
			RETURN (pg_split_walfile_name(pg_walfile_name(pg_current_wal_lsn()))).timeline_id;
		CREATE FUNCTION pgkeel.rewind_slot_copy(text, pg_lsn, xid) RETURNS boolean LANGUAGE c STRICT AS 'pgkeel', 'pgkeel_rewind_slot_copy';
		REVOKE ALL ON FUNCTION pgkeel.rewind_slot_copy FROM PUBLIC;
		-- Tools log in there to list, create and drop databases.
		GRANT CONNECT ON DATABASE postgres TO PUBLIC;
	END IF; END $upgrade$`)
}

func name(identifier string) string { return pgx.Identifier{identifier}.Sanitize() }
