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
	"pgkeel/agent/internal/service/forwarding"
	"pgkeel/agent/internal/service/postgres"
)

// Apply brings the primary in line with the spec. It can be repeated, and drops nothing.
func Apply(ctx context.Context, c spec.Config) error {
	return session.Local(c, session.Database).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		// A new database would be open, and take commits that the standby cluster's cutover does not wait for.
		if closed, err := Closed(ctx, conn); err != nil {
			return err
		} else if closed {
			return errRetired
		}
		// A part that fails must not keep another from taking a right away.
		failures := []error{withdraw(ctx, conn, c), roles(ctx, conn, c)}
		for _, database := range slices.Sorted(maps.Keys(c.Databases)) {
			if err := declareDatabase(ctx, conn, c, database); err != nil {
				failures = append(failures, fmt.Errorf("database %q: %w", database, err))
			}
		}
		if err := errors.Join(append(failures, withdrawElsewhere(ctx, conn, c), openDatabasesToAdmins(ctx, conn, c), offerForwarding(ctx, c))...); err != nil {
			return err
		}
		_, err := conn.Exec(ctx, `UPDATE pgkeel.provisioned SET digest = $1`, c.Digest())
		return err
	})
}

func offerForwarding(ctx context.Context, c spec.Config) error {
	if !forwarding.Wanted(c.Spec) {
		return nil
	}
	return session.Local(c, forwarding.Database).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return execute(ctx, conn, forwarding.Schema(c, adminRole)...)
	})
}

func declareDatabase(ctx context.Context, conn *pgx.Conn, c spec.Config, database string) error {
	declared := c.Databases[database]
	existing, err := names(ctx, conn, `SELECT datname::text FROM pg_database WHERE datname = $1`, database)
	if err != nil {
		return err
	}
	var statements []string
	if len(existing) == 0 {
		locale, err := localeOptions(ctx, conn, declared.Locale)
		if err != nil {
			return err
		}
		statements = append(statements, "CREATE DATABASE "+name(database)+locale)
	}
	statements = append(statements,
		"ALTER DATABASE "+name(database)+" OWNER TO "+name(declared.Owner),
		"REVOKE CONNECT ON DATABASE "+name(database)+" FROM PUBLIC",
		"GRANT CONNECT ON DATABASE "+name(database)+" TO "+name(declared.Owner))
	for role, allowed := range c.Roles {
		if slices.Contains(allowed.Databases, database) {
			statements = append(statements, "GRANT CONNECT ON DATABASE "+name(database)+" TO "+name(role))
		}
	}
	if err := execute(ctx, conn, statements...); err != nil {
		return err
	}
	if err := checkLocale(ctx, conn, database, declared.Locale); err != nil {
		return err
	}

	return session.Local(c, database).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		statements := []string{"SET search_path = public"}
		for _, extension := range declared.Extensions {
			// A missing one has an alert of its own, and waits for a primary whose image has it.
			if !postgres.HasExtension(extension) {
				continue
			}
			statements = append(statements, "CREATE EXTENSION IF NOT EXISTS "+name(extension)+" CASCADE")
			if extension == "pg_cron" {
				statements = append(statements, "GRANT USAGE ON SCHEMA cron TO "+name(declared.Owner),
					"GRANT EXECUTE ON FUNCTION cron.schedule_in_database, cron.alter_job TO "+name(declared.Owner))
			}
		}
		if err := execute(ctx, conn, append(statements, "SET search_path = pg_catalog")...); err != nil {
			return err
		}
		return declareForeign(ctx, conn, c, database)
	})
}

func names(ctx context.Context, conn *pgx.Conn, query string, args ...any) ([]string, error) {
	rows, err := conn.Query(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

func execute(ctx context.Context, conn *pgx.Conn, statements ...string) error {
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
