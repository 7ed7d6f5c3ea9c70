package provision

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/model/spec"
)

// OtherPasswords lists the declared roles that the catalog does not know by their declared password.
func OtherPasswords(ctx context.Context, conn *pgx.Conn, c spec.Config) (roles []string, err error) {
	var secrets map[string]string
	if err := conn.QueryRow(ctx, `SELECT jsonb_object_agg(rolname, rolpassword) FROM pg_authid`).Scan(&secrets); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Secrets.Roles)), func(role string) bool { return Verifies(secrets[role], c.Secrets.Roles[role]) }), nil
}
