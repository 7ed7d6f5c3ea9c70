package provision

import (
	"context"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/model/spec"
)

// OwnPasswords gives pgkeel's roles the passwords that this node has. Open connections outlast the change.
func OwnPasswords(ctx context.Context, conn *pgx.Conn, c spec.Config) error {
	return execute(ctx, conn,
		`ALTER ROLE `+spec.RepmgrRole+` PASSWORD `+password(c, spec.RepmgrRole, c.Secrets.Internal.Repmgr),
		`ALTER ROLE `+spec.PoolerRole+` PASSWORD `+password(c, spec.PoolerRole, c.Secrets.Internal.Pooler))
}

// Arrived reports whether this server's catalog shows the spec, which a standby's does only after replay.
func Arrived(ctx context.Context, conn *pgx.Conn, c spec.Config) (arrived bool, err error) {
	err = conn.QueryRow(ctx, `SELECT digest = $1 FROM pgkeel.provisioned`, c.Digest()).Scan(&arrived)
	return arrived, err
}

// Unentitled lists the sessions that could not log in again. A pooler would go on lending them to clients.
func Unentitled(ctx context.Context, conn *pgx.Conn) (pids []int32, err error) {
	err = conn.QueryRow(ctx, `SELECT ARRAY(
		SELECT pid FROM pg_stat_activity JOIN pg_roles ON pg_roles.oid = usesysid
		WHERE backend_type = 'client backend' AND NOT (rolcanlogin AND has_database_privilege(usesysid, datid, 'CONNECT')))`).Scan(&pids)
	return pids, err
}

// Evict ends those sessions, and waits for none: one may be in a commit that is blocked.
func Evict(ctx context.Context, conn *pgx.Conn, pids []int32) error {
	_, err := conn.Exec(ctx, `SELECT pg_terminate_backend(unnest($1::int[]))`, pids)
	return err
}
