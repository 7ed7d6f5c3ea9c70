package provision

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
)

// withdrawElsewhere takes the declared servers out of the databases that are not declared.
func withdrawElsewhere(ctx context.Context, conn *pgx.Conn, c spec.Config) error {
	others, err := names(ctx, conn, `SELECT datname::text FROM pg_database WHERE datallowconn AND NOT datistemplate AND datconnlimit <> -2`)
	for _, database := range others {
		if _, declared := c.Databases[database]; !declared {
			err = errors.Join(err, session.Local(c, database).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
				return declareForeign(ctx, conn, c, database)
			}))
		}
	}
	return err
}

// withdrawForeign removes every login at a server that is or was declared, the rights that are no longer
// declared, and then such tables and servers. One that something else depends on stays, of no use.
func withdrawForeign(ctx context.Context, conn *pgx.Conn, servers map[string]spec.ForeignServer, owner string) error {
	serverUsers, tableUsers := map[string][]string{}, map[string][]string{}
	for name, server := range servers {
		serverUsers[name] = slices.Collect(maps.Keys(server.Users))
		for table := range server.Tables {
			tableUsers[table] = grantees(server, owner)
		}
	}
	statements, err := names(ctx, conn, `
		WITH marked (kind, name, object, owner, acl, users) AS (
			SELECT 'FOREIGN SERVER', srvname, quote_ident(srvname), srvowner, srvacl, $2::jsonb -> srvname::text
			FROM pg_foreign_server WHERE $2::jsonb ? srvname::text OR obj_description(oid, 'pg_foreign_server') = $1
			UNION ALL
			SELECT 'TABLE', relname, oid::regclass::text, relowner, relacl, $3::jsonb -> relname::text
			FROM pg_class WHERE relkind = 'f' AND obj_description(oid, 'pg_class') = $1
		), steps (turn, statement) AS (
			SELECT 1, format('DROP USER MAPPING FOR %s SERVER %s', CASE umuser WHEN 0 THEN 'PUBLIC' ELSE quote_ident(usename) END, object)
			FROM marked JOIN pg_user_mappings ON srvname = name WHERE kind <> 'TABLE'
			UNION
			SELECT 2, format('REVOKE ALL ON %s %s FROM %I CASCADE', kind, object, rolname)
			FROM marked CROSS JOIN aclexplode(acl) JOIN pg_roles ON pg_roles.oid = grantee
			WHERE grantor = owner AND grantee <> owner AND NOT coalesce(users ? rolname::text, false)
			UNION
			SELECT CASE kind WHEN 'TABLE' THEN 3 ELSE 4 END, CASE kind WHEN 'TABLE' THEN 'DROP FOREIGN TABLE ' ELSE 'DROP SERVER ' END || object
			FROM marked WHERE users IS NULL
		)
		SELECT statement FROM steps ORDER BY turn`, declaredMark, serverUsers, tableUsers)
	if err != nil {
		return err
	}
	for _, statement := range statements {
		err := execute(ctx, conn, "SAVEPOINT attempt", statement)
		if session.HasCode(err, session.DependentObjectsStillExist) {
			err = execute(ctx, conn, "ROLLBACK TO attempt")
		}
		if err != nil {
			return err
		}
	}
	return nil
}
