package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
)

// Transaction is one that a client has open.
type Transaction struct {
	PID                                int32
	Role, Database, Application, State string
	Seconds                            int64
}

func (t Transaction) String() string {
	text := fmt.Sprintf("pid %d, role %q, database %q", t.PID, t.Role, t.Database)
	if t.Application != "" {
		text += fmt.Sprintf(", application %q", t.Application)
	}
	return fmt.Sprintf("%s (%s, %d s)", text, t.State, t.Seconds)
}

// pooled selects the transactions that come from the nodes, and so through their poolers, and are at least
// so old. One that has failed, or that streams changes, holds its connection too, and has no xact_start.
const pooled = `
	FROM pg_stat_activity, extract(epoch FROM now() - coalesce(xact_start, state_change, backend_start)) seconds
	WHERE state <> 'idle' AND datname IS NOT NULL AND usename <> ALL ($1::text[]) AND client_addr <<= ANY ($2::text[]::inet[])
		AND backend_type IN ('client backend', 'walsender') AND seconds >= $3::float8`

// PooledTransactions lists those on that node that a switchover would wait for, the oldest first.
func PooledTransactions(ctx context.Context, c spec.Config, node string, age time.Duration) ([]Transaction, error) {
	return askPooled(ctx, c, node, age, pooled)
}

// TerminatePooledTransactions ends the sessions of all. A cancel would leave their transactions open.
func TerminatePooledTransactions(ctx context.Context, c spec.Config, node string) ([]Transaction, error) {
	// OFFSET keeps the planner from calling the function before it has filtered.
	return askPooled(ctx, c, node, 0, `FROM (SELECT * `+pooled+` OFFSET 0) chosen WHERE pg_terminate_backend(pid)`)
}

func askPooled(ctx context.Context, c spec.Config, node string, age time.Duration, from string) (found []Transaction, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timing().DeadConnection())
	defer cancel()
	err = session.Node(c, node).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		rows, err := conn.Query(ctx, `SELECT pid, usename, datname, application_name, state, seconds::bigint `+from+` ORDER BY seconds DESC`,
			spec.OwnRoles, c.NodeNetworks(), age.Seconds())
		if err == nil {
			found, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Transaction])
		}
		return err
	})
	return found, err
}
