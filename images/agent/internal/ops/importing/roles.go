package importing

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/ops/provision"
)

// createRoles makes those that the schema names, with no login. Whether one may log in is for the input roles to say.
func (l *link) createRoles(ctx context.Context) error {
	named, err := texts(ctx, l.source, `SELECT DISTINCT rolname FROM pg_shdepend JOIN pg_roles r ON r.oid = refobjid JOIN pg_database d ON d.oid = dbid
		WHERE datname = current_database() AND refclassid = 'pg_authid'::regclass AND rolname !~ '^pg_'
		UNION SELECT rolname FROM pg_roles WHERE oid = 10`)
	if err != nil {
		return err
	}
	existing, err := texts(ctx, l.target, `SELECT rolname FROM pg_roles`)
	for _, role := range named {
		if err == nil && !slices.Contains(existing, role) {
			err = l.target.run(ctx, "CREATE ROLE "+pgx.Identifier{role}.Sanitize())
		}
	}
	return err
}

// logins returns the roles with which applications may be using this side. Neither a superuser nor pgkeel's own can be declared.
func (s side) logins(ctx context.Context) ([]string, error) {
	return texts(ctx, s, `SELECT rolname FROM pg_roles r WHERE rolcanlogin AND NOT rolsuper AND rolname <> ALL ($1) AND rolname <> current_user
		AND has_database_privilege(r.oid, current_database(), 'CONNECT')
		AND EXISTS (SELECT `+relations(`relkind IN ('r', 'p', 'v', 'm') AND has_table_privilege(r.oid, c.oid, 'SELECT, INSERT, UPDATE, DELETE')`)+`)
		ORDER BY 1`, spec.OwnRoles)
}

// missingRoles words what the logins of one side lack on the other.
func missingRoles(ctx context.Context, from, to side) (missing []string, err error) {
	logins, err := from.logins(ctx)
	if err != nil {
		return nil, err
	}
	const memberships = `SELECT r.rolname || ' as a member of ' || g.rolname FROM pg_roles r, pg_roles g
		WHERE r.rolname = ANY ($1) AND g.oid <> r.oid AND g.rolname !~ '^(pg_|rds_)' AND pg_has_role(r.oid, g.oid, 'MEMBER')
			AND EXISTS (SELECT FROM pg_shdepend JOIN pg_database d ON d.oid = dbid WHERE refobjid = g.oid AND datname = current_database())
		UNION ALL SELECT rolname FROM pg_roles WHERE rolname = ANY ($1) AND rolcanlogin AND has_database_privilege(oid, current_database(), 'CONNECT')
		ORDER BY 1`
	return lacking(ctx, from, to, memberships, logins)
}

// lacking returns the texts that a query finds on one side, and not on the other.
func lacking(ctx context.Context, from, to side, query string, args ...any) ([]string, error) {
	wanted, err := texts(ctx, from, query, args...)
	if err != nil {
		return nil, err
	}
	has, err := texts(ctx, to, query, args...)
	return slices.DeleteFunc(wanted, func(text string) bool { return slices.Contains(has, text) }), err
}

// verifiers returns those of a pgkeel source's logins that are declared here with the same password, and the names of the others.
func (l *link) verifiers(ctx context.Context) (same map[string]string, others []string, err error) {
	logins, err := l.source.logins(ctx)
	if err != nil {
		return nil, nil, err
	}
	roles, err := structs[struct{ Name, Verifier string }](ctx, l.source,
		`SELECT rolname::text, rolpassword FROM pg_authid WHERE rolname = ANY ($1) AND rolpassword IS NOT NULL ORDER BY 1`, logins)
	same = map[string]string{}
	for _, role := range roles {
		if provision.Verifies(role.Verifier, l.config.Secrets.Roles[role.Name]) {
			same[role.Name] = role.Verifier
		} else {
			others = append(others, role.Name)
		}
	}
	return same, others, err
}

// shareVerifiers is what forwarding takes: a pooler knows no password, and its proof of a client's holds only for the same salt.
func (l *link) shareVerifiers(ctx context.Context) (roles []string, err error) {
	same, _, err := l.verifiers(ctx)
	for role, verifier := range same {
		if roles = append(roles, role); err == nil {
			err = l.target.run(ctx, fmt.Sprintf("ALTER ROLE %s PASSWORD %s", pgx.Identifier{role}.Sanitize(), session.Literal(verifier)))
		}
	}
	slices.Sort(roles)
	return roles, err
}
