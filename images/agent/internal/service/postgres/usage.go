package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/model/report"
)

// Connections is how full a server is.
type Connections struct {
	// Free is how many more clients can log in.
	Free, Max int
	// Direct counts those that use no pooler.
	Direct int
	// Role holds the most, Held, in Database.
	Role, Database string
	Held           int
}

// ReadConnections counts them.
func ReadConnections(ctx context.Context, conn *pgx.Conn) (c Connections, err error) {
	err = conn.QueryRow(ctx, `
		SELECT current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
				- current_setting('reserved_connections')::int - sum(count(*)) OVER ()::int,
			current_setting('max_connections')::int, coalesce(usename, ''), coalesce(datname, ''), count(*),
			sum(count(*) FILTER (WHERE host(client_addr) <> ALL (string_to_array(current_setting('pgkeel.node_addresses'), ',')))) OVER ()::int
		FROM pg_stat_activity WHERE backend_type = 'client backend'
		GROUP BY usename, datname ORDER BY count(*) DESC, usename, datname LIMIT 1`).Scan(&c.Free, &c.Max, &c.Role, &c.Database, &c.Held, &c.Direct)
	return c, err
}

// ReadUserSlots leaves out the standbys' slots, those that last for one session, and a standby's copies of the primary's.
func ReadUserSlots(ctx context.Context, conn *pgx.Conn, node string) ([]report.Slot, error) {
	rows, err := conn.Query(ctx, `
		SELECT slot_name, $1::text, coalesce(database, ''), active,
			greatest(extract(epoch FROM now() - inactive_since), 0)::bigint,
			greatest(CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END - restart_lsn, 0)::bigint,
			invalidation_reason IS NOT NULL
		FROM pg_replication_slots
		WHERE slot_name !~ '^repmgr_slot_\d+$' AND NOT temporary AND NOT (synced AND pg_is_in_recovery()) ORDER BY slot_name`, node)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowToStructByPos[report.Slot])
}
