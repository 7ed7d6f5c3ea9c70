package provision

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/ops/foreign"
	"pgkeel/agent/internal/service/postgres"
)

// declaredMark is the comment that tells pgkeel's foreign servers and tables from those made by hand.
const declaredMark = "Declared in foreign_servers."

// declareForeign runs in one transaction, so no query meets a server without its logins.
func declareForeign(ctx context.Context, conn *pgx.Conn, c spec.Config, database string) error {
	servers := maps.Clone(c.Secrets.Given.ForeignServers)
	maps.DeleteFunc(servers, func(_ string, server spec.ForeignServer) bool { return server.Database != database })
	return pgx.BeginFunc(ctx, conn, func(pgx.Tx) error {
		// A wait for a long query would hold up every later one, and the agent tries again.
		if err := execute(ctx, conn, `SET LOCAL lock_timeout = '2s'`); err != nil {
			return err
		}
		if err := withdrawForeign(ctx, conn, servers, c.Databases[database].Owner); err != nil {
			return err
		}
		for _, server := range slices.Sorted(maps.Keys(servers)) {
			// A missing one has an alert of its own, and waits for a primary whose image has it.
			if !postgres.HasExtension(servers[server].ExtensionName()) {
				continue
			}
			if err := declareServer(ctx, conn, server, servers[server], c.Databases[database].Owner); err != nil {
				return fmt.Errorf("foreign server %q: %w", server, err)
			}
		}
		return nil
	})
}

func declareServer(ctx context.Context, conn *pgx.Conn, server string, declared spec.ForeignServer, owner string) error {
	if err := createWrapper(ctx, conn, declared); err != nil {
		return err
	}
	err := execute(ctx, conn, "CREATE SERVER IF NOT EXISTS "+name(server)+" FOREIGN DATA WRAPPER "+name(declared.Wrapper)+
		optionsClause(nil, foreign.ServerOptions(server, declared)))
	if err != nil {
		return err
	}
	var wrapper string
	var options []string
	err = conn.QueryRow(ctx, `
		SELECT fdwname, srvoptions FROM pg_foreign_server JOIN pg_foreign_data_wrapper w ON w.oid = srvfdw WHERE srvname = $1`,
		server).Scan(&wrapper, &options)
	if err != nil {
		return err
	} else if wrapper != declared.Wrapper {
		return fmt.Errorf("it exists with the wrapper %s: choose another name, or drop it", wrapper)
	}

	statements := append(alterOptions("SERVER "+name(server), options, foreign.ServerOptions(server, declared)),
		"COMMENT ON SERVER "+name(server)+" IS "+session.Literal(declaredMark))
	for role, login := range declared.Users {
		statements = append(statements,
			"GRANT USAGE ON FOREIGN SERVER "+name(server)+" TO "+name(role),
			"CREATE USER MAPPING FOR "+name(role)+" SERVER "+name(server)+optionsClause(nil, foreign.MappingOptions(login)))
	}
	if err := execute(ctx, conn, statements...); err != nil {
		return err
	}

	for _, table := range slices.Sorted(maps.Keys(declared.Tables)) {
		err := declareTable(ctx, conn, server, table, declared.Tables[table])
		for _, role := range grantees(declared, owner) {
			if err == nil {
				err = execute(ctx, conn, grantTable(declared, inPublic(table), name(role))...)
			}
		}
		if err != nil {
			return fmt.Errorf("table %q: %w", table, err)
		}
	}
	return nil
}

func createWrapper(ctx context.Context, conn *pgx.Conn, declared spec.ForeignServer) error {
	// With CASCADE, an extension that insists on a schema of its own gets that.
	if err := execute(ctx, conn, "CREATE EXTENSION IF NOT EXISTS "+name(declared.ExtensionName())+" SCHEMA public CASCADE"); err != nil {
		return err
	}
	wrappers, err := names(ctx, conn, `SELECT fdwname::text FROM pg_foreign_data_wrapper ORDER BY 1`)
	if err == nil && !slices.Contains(wrappers, declared.Wrapper) {
		err = fmt.Errorf("the extension %s makes no wrapper %s: correct wrapper or extension. With it, the database has the wrappers %q",
			declared.ExtensionName(), declared.Wrapper, wrappers)
	}
	return err
}

// grantTable leaves it to the other server what a login may do. Without logins, there is nobody to refuse a write.
func grantTable(server spec.ForeignServer, table, role string) []string {
	const writes = "INSERT, UPDATE, DELETE, TRUNCATE"
	if len(server.Users) > 0 {
		return []string{"GRANT SELECT, " + writes + " ON " + table + " TO " + role}
	}
	return []string{"REVOKE " + writes + " ON " + table + " FROM " + role, "GRANT SELECT ON " + table + " TO " + role + " WITH GRANT OPTION"}
}

// grantees may use the server's tables. Those stay the superuser's, or their owner could name any file.
func grantees(server spec.ForeignServer, owner string) []string {
	if server.Wrapper == "postgres_fdw" || len(server.Users) > 0 {
		return slices.Collect(maps.Keys(server.Users))
	}
	return []string{owner}
}

// declareTable makes a table anew only if its server or its columns change, since views may depend on it.
func declareTable(ctx context.Context, conn *pgx.Conn, server, table string, declared spec.ForeignTable) error {
	columns, err := defineColumns(ctx, conn, declared.Columns)
	if err != nil {
		return err
	}
	var same bool
	var options []string
	err = conn.QueryRow(ctx, `
		SELECT ftoptions, srvname = $2 AND $3 = (
			SELECT string_agg(quote_ident(attname) || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
			FROM pg_attribute WHERE attrelid = ftrelid AND attnum > 0 AND NOT attisdropped)
		FROM pg_foreign_table JOIN pg_foreign_server s ON s.oid = ftserver
		WHERE ftrelid = to_regclass($1) AND obj_description(ftrelid, 'pg_class') = $4`,
		inPublic(table), server, columns, declaredMark).Scan(&options, &same)

	wanted := foreign.TableOptions(server, table, declared)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
	case err != nil:
		return err
	case same:
		return execute(ctx, conn, alterOptions("FOREIGN TABLE "+inPublic(table), options, wanted)...)
	default:
		if err := execute(ctx, conn, "DROP FOREIGN TABLE "+inPublic(table)); err != nil {
			return fmt.Errorf("other columns or another server take a new table: %w", err)
		}
	}
	return execute(ctx, conn,
		fmt.Sprintf("CREATE FOREIGN TABLE %s (%s) SERVER %s%s", inPublic(table), columns, name(server), optionsClause(nil, wanted)),
		"COMMENT ON FOREIGN TABLE "+inPublic(table)+" IS "+session.Literal(declaredMark))
}

// defineColumns has PostgreSQL spell each type, so that a user's text is never part of a statement.
func defineColumns(ctx context.Context, conn *pgx.Conn, columns []spec.Column) (string, error) {
	definitions := make([]string, len(columns))
	for i, column := range columns {
		err := conn.QueryRow(ctx, `SELECT quote_ident($1) || ' ' || format_type($2::text::regtype, to_regtypemod($2))`,
			column.Name, column.Type).Scan(&definitions[i])
		if err != nil {
			return "", fmt.Errorf("the type of column %q: %w", column.Name, err)
		}
	}
	return strings.Join(definitions, ", "), nil
}

// alterOptions takes the current ones as the catalog has them, each name=value. It returns no statement if they are as wanted.
func alterOptions(object string, current []string, wanted map[string]string) []string {
	had := map[string]string{}
	for _, option := range current {
		key, value, _ := strings.Cut(option, "=")
		had[key] = value
	}
	if maps.Equal(had, wanted) {
		return nil
	}
	return []string{"ALTER " + object + optionsClause(had, wanted)}
}

func optionsClause(had, wanted map[string]string) string {
	var items []string
	for key := range had {
		if _, stays := wanted[key]; !stays {
			items = append(items, "DROP "+name(key))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		item := name(key) + " " + session.Literal(wanted[key])
		if _, exists := had[key]; exists {
			item = "SET " + item
		}
		items = append(items, item)
	}
	if len(items) == 0 {
		return ""
	}
	return " OPTIONS (" + strings.Join(items, ", ") + ")"
}

func inPublic(table string) string { return "public." + name(table) }
