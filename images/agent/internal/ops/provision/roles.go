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
)

func roles(ctx context.Context, conn *pgx.Conn, c spec.Config) error {
	existing, err := scramSecrets(ctx, conn)
	if err != nil {
		return err
	}
	var grants []string
	var failures []error
	for _, role := range slices.Sorted(maps.Keys(c.Roles)) {
		verb := "CREATE"
		if _, exists := existing[role]; exists {
			verb = "ALTER"
		}
		if err := execute(ctx, conn, verb+" ROLE "+name(role)+" "+roleOptions(c, role, existing[role])); err != nil {
			failures = append(failures, fmt.Errorf("role %q: %w", role, err))
		}
		for _, group := range c.Roles[role].MemberOf {
			grants = append(grants, "GRANT "+name(group)+" TO "+name(role))
		}
	}
	if _, exists := existing[adminRole]; c.HasAdmin() && !exists {
		grants = append(grants, "CREATE ROLE "+adminRole)
	}
	failures = append(failures, execute(ctx, conn, append(grants, adminGrants(c)...)...))

	for _, role := range slices.Sorted(maps.Keys(c.Roles)) {
		for _, setting := range slices.Sorted(maps.Keys(c.Roles[role].Settings)) {
			if err := execute(ctx, conn, roleSetting(role, setting, c.Roles[role].Settings[setting])); err != nil {
				failures = append(failures, fmt.Errorf("roles[%q].settings[%q]: %w", role, setting, err))
			}
		}
	}
	return errors.Join(failures...)
}

// roleOptions keeps a secret that fits the password. An import may have given it the salt of the source.
func roleOptions(c spec.Config, role, secret string) string {
	declared := c.Roles[role]
	login, createDB := "NOLOGIN PASSWORD NULL", "NOCREATEDB"
	if declared.Login && Verifies(secret, c.Secrets.Roles[role]) {
		login = "LOGIN"
	} else if declared.Login {
		login = "LOGIN PASSWORD " + password(c, role, c.Secrets.Roles[role])
	}
	if declared.CreateDB || declared.Admin {
		createDB = "CREATEDB"
	}
	return fmt.Sprintf("%s %s CONNECTION LIMIT %d %s", login, createDB, declared.ConnectionLimit, strings.Join(attributes(declared), " "))
}

// attributes are taken back only where a spec has given them, since a DBA could give them by hand before it could.
func attributes(role spec.Role) (given []string) {
	if role.CreateRole || role.Admin {
		given = append(given, "CREATEROLE")
	}
	if role.Replication || role.Admin {
		given = append(given, "REPLICATION")
	}
	if role.Admin {
		given = append(given, "BYPASSRLS")
	}
	return given
}

// roleSetting takes a value as postgresql.conf does. SET would take a whole list of names for one.
func roleSetting(role, setting, value string) string {
	prefix := "ALTER ROLE " + name(role) + " SET " + name(setting)
	if setting == "search_path" || setting == "temp_tablespaces" || strings.HasSuffix(setting, "_libraries") {
		return fmt.Sprintf("SELECT set_config(%s, %s, true); %s FROM CURRENT", session.Literal(setting), session.Literal(value), prefix)
	}
	return prefix + " = " + session.Literal(value)
}
