package forwarding

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// Step is what the poolers are to do. Its value changes a database's row.
type Step string

// Every step but Rehearse leaves the poolers alone unless they have had that one.
const (
	// Rehearse has each node log in at the destination.
	Rehearse Step = "rehearse"
	// Hold makes clients wait between transactions, for the HoldLimit at most.
	Hold Step = "hold_until = now() + $3"
	// Release lets them go on as before, Forward at the destination, and Keep on this cluster.
	Release Step = "hold_until = NULL"
	Forward Step = Release + ", forward = true"
	Keep    Step = Release + ", forward = false"
)

// Request is one step for all poolers of a cluster.
type Request struct {
	Step      Step
	Databases []string
	// Destination and Logins, the roles to try for each database, go with Rehearse.
	Destination Destination
	Logins      map[string][]string
	// Patience is how long the nodes may take.
	Patience time.Duration
}

// Send returns once every node that listens has taken the step.
func (r Request) Send(ctx context.Context, conn *pgx.Conn) error {
	id := rand.Text()
	var rows int64
	err := pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		for _, database := range r.Databases {
			statement, args := `UPDATE pgkeel.forwarding SET request = $2, logins = NULL, `+string(r.Step)+` WHERE database = $1`, []any{database, id}
			switch r.Step {
			case Rehearse:
				statement = `INSERT INTO pgkeel.forwarding (database, request, host, ca, logins) VALUES ($1, $2, $3, $4, $5)
					ON CONFLICT (database) DO UPDATE SET request = $2, host = $3, ca = $4, logins = $5`
				args = append(args, r.Destination.Host, r.Destination.CA, r.Logins[database])
			case Hold:
				args = append(args, HoldLimit)
			default:
			}
			changed, err := tx.Exec(ctx, statement, args...)
			if rows += changed.RowsAffected(); err != nil {
				return err
			}
		}
		_, err := tx.Exec(ctx, "NOTIFY "+channel)
		return err
	})
	if err != nil || rows == 0 {
		return err
	}
	return r.await(ctx, conn, id)
}

func (r Request) await(ctx context.Context, conn *pgx.Conn, id string) error {
	for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		var listening int
		var waiting, problems []string
		err := conn.QueryRow(ctx, `
			SELECT count(*), array_agg(name) FILTER (WHERE node IS NULL), array_agg(node || ': ' || problem) FILTER (WHERE problem <> '')
			FROM (SELECT DISTINCT substr(application_name, length($1) + 1) FROM pg_stat_activity
				WHERE starts_with(application_name, $1) AND usename = 'repmgr') listening (name)
			LEFT JOIN pgkeel.forwarders ON node = name AND $2 = ANY (requests)`, listener, id).Scan(&listening, &waiting, &problems)
		switch {
		case err != nil:
			return err
		case len(problems) > 0:
			return errors.New(problems[0])
		case listening > 0 && len(waiting) == 0:
			return nil
		case time.Since(began) > r.Patience && r.Step == Hold:
			return fmt.Errorf("transactions through %s are still open after %s", strings.Join(waiting, ", "), r.Patience)
		case time.Since(began) > r.Patience:
			return fmt.Errorf("not all nodes have answered in %s: %s", r.Patience, strings.Join(waiting, ", "))
		}
	}
}
