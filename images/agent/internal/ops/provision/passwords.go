package provision

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/model/spec"
)

// scramSecrets has every role that exists, and "" for one with no password.
func scramSecrets(ctx context.Context, conn *pgx.Conn) (secrets map[string]string, err error) {
	err = conn.QueryRow(ctx, `SELECT jsonb_object_agg(rolname, coalesce(rolpassword, '')) FROM pg_authid`).Scan(&secrets)
	return secrets, err
}

// OtherPasswords lists the declared roles that the catalog does not know by their declared password.
func OtherPasswords(ctx context.Context, conn *pgx.Conn, c spec.Config) (roles []string, err error) {
	secrets, err := scramSecrets(ctx, conn)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Secrets.Roles)), func(role string) bool { return Verifies(secrets[role], c.Secrets.Roles[role]) }), nil
}
