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

// Evict ends the sessions that could not log in again. A pooler would go on lending them to clients.
func Evict(ctx context.Context, conn *pgx.Conn) error {
	return execute(ctx, conn, `
		SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity JOIN pg_roles ON pg_roles.oid = usesysid
		WHERE backend_type = 'client backend' AND NOT (rolcanlogin AND has_database_privilege(usesysid, datid, 'CONNECT'))`)
}
