package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
)

// withdrawals returns, for each right that the spec gives, the statement that takes it back.
func withdrawals(c spec.Config) []string {
	statements := []string{}
	for role, declared := range c.Roles {
		statements = append(statements, "ALTER ROLE "+name(role)+" NOLOGIN PASSWORD NULL")
		for _, attribute := range attributes(declared) {
			statements = append(statements, "ALTER ROLE "+name(role)+" NO"+attribute)
		}
		for setting := range declared.Settings {
			statements = append(statements, "ALTER ROLE "+name(role)+" RESET "+name(setting))
		}
		if group, member, ok := adminMembership(c, role); ok {
			statements = append(statements, "REVOKE "+group+" FROM "+member+" CASCADE")
		}
		for _, group := range declared.MemberOf {
			statements = append(statements, "REVOKE "+name(group)+" FROM "+name(role))
		}
		for _, database := range declared.Databases {
			statements = append(statements, "REVOKE CONNECT ON DATABASE "+name(database)+" FROM "+name(role))
		}
	}
	for database, declared := range c.Databases {
		statements = append(statements, "REVOKE CONNECT ON DATABASE "+name(database)+" FROM "+name(declared.Owner))
	}
	return statements
}

// withdraw takes back what an earlier spec gave and this one does not. What a DBA has granted by
// hand was never noted, and stays.
func withdraw(ctx context.Context, conn *pgx.Conn, c spec.Config) error {
	current := withdrawals(c)
	noted, err := names(ctx, conn, `SELECT statement FROM pgkeel.withdrawals`)
	if err != nil {
		return err
	}
	// One that fails, or waits for a lock, stays noted, and holds up no other.
	var failures []error
	for _, statement := range noted {
		if slices.Contains(current, statement) {
			continue
		}
		if _, err := conn.Exec(ctx, `SET LOCAL lock_timeout = '2s'; `+statement); err != nil && !isGone(err) {
			failures, current = append(failures, fmt.Errorf("%s: %w", statement, err)), append(current, statement)
		}
	}
	_, err = conn.Exec(ctx, `
		WITH done AS (DELETE FROM pgkeel.withdrawals WHERE statement <> ALL ($1::text[]))
		INSERT INTO pgkeel.withdrawals SELECT unnest($1::text[]) ON CONFLICT DO NOTHING`, current)
	return errors.Join(append(failures, err)...)
}

// isGone reports whether the role or database was dropped by hand.
func isGone(err error) bool {
	return session.HasCode(err, session.UndefinedObject, session.UndefinedDatabase)
}
