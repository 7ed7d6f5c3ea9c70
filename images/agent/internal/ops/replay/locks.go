package replay

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// backend is a row of pg_stat_activity.
type backend struct {
	PID      int
	Replayed bool
	Login    string
	Idle     bool
	Query    string
	Since    time.Time
	Blockers []int
}

// preparedTransaction stands for one among the blockers.
const preparedTransaction = 0

const blockers = `CASE WHEN wait_event_type = 'Lock' THEN pg_blocking_pids(pid)
	WHEN wait_event = 'SafeSnapshot' THEN pg_safe_snapshot_blocking_pids(pid) END`

// activity is what the server's processes do, oldest first.
type activity []backend

// readActivity knows the replay's sessions by the ports that they come from.
func readActivity(ctx context.Context, conn *pgx.Conn, ports []int) (activity, error) {
	rows, err := conn.Query(ctx, `
		SELECT pid, coalesce(client_addr = inet_client_addr() AND client_port = ANY ($1), false),
			coalesce(usename || '@' || datname, backend_type), coalesce(state LIKE 'idle%', false), query,
			coalesce(query_start, backend_start), `+blockers+`
		FROM pg_stat_activity ORDER BY backend_start`, ports)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowToStructByPos[backend])
}

// cancel hits a statement only if that still waits for a lock.
// Ending the session is no choice: pgreplay gives up when it loses one.
func cancel(ctx context.Context, conn *pgx.Conn, b backend) (hit bool, err error) {
	err = conn.QueryRow(ctx, `
		SELECT coalesce(bool_or(CASE WHEN cardinality(`+blockers+`) > 0 THEN pg_cancel_backend(pid) END), false)
		FROM pg_stat_get_activity($1) WHERE query_start = $2`, b.PID, b.Since).Scan(&hit)
	return hit, err
}

func (a activity) replayed() activity {
	return slices.DeleteFunc(slices.Clone(a), func(b backend) bool { return !b.Replayed })
}

// chain lists b and all that it waits for, nearest first.
func (a activity) chain(b backend) activity {
	chain := activity{b}
	for i := 0; i < len(chain); i++ {
		for _, pid := range chain[i].Blockers {
			has := func(other backend) bool { return other.PID == pid }
			if at := slices.IndexFunc(a, has); slices.ContainsFunc(chain, has) {
				continue
			} else if at >= 0 {
				chain = append(chain, a[at])
			} else { // a process that has just ended, unless it is a prepared transaction
				chain = append(chain, backend{PID: pid, Replayed: pid == preparedTransaction, Idle: true})
			}
		}
	}
	return chain
}

// stuck reports whether a chain can move only by a later statement of the replay. One that ends in
// a working or a foreign session may move by itself, and PostgreSQL breaks a circle.
func (a activity) stuck() bool {
	holders := slices.DeleteFunc(slices.Clone(a), func(b backend) bool { return len(b.Blockers) > 0 })
	return len(a[0].Blockers) > 0 && len(holders) > 0 &&
		!slices.ContainsFunc(holders, func(b backend) bool { return !b.Replayed || !b.Idle })
}

// String has a line for each process.
func (a activity) String() string {
	var text strings.Builder
	for _, b := range a {
		doing := "runs"
		switch {
		case b.PID == preparedTransaction:
			text.WriteString("\n  0 is a prepared transaction")
			continue
		case len(b.Blockers) > 0:
			doing = "is blocked by " + strings.Trim(fmt.Sprint(b.Blockers), "[]") + " in"
		case b.Idle:
			doing = "is idle after"
		}
		if !b.Replayed {
			b.Login += ", not of the replay"
		}
		fmt.Fprintf(&text, "\n  %d (%s) %s %.90q", b.PID, b.Login, doing, strings.Join(strings.Fields(b.Query), " "))
	}
	return text.String()
}
