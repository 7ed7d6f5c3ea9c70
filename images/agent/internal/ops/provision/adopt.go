package provision

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/model/spec"
)

// Adopt makes a restored copy of another cluster this cluster's own, before it first takes a client's write.
func Adopt(ctx context.Context, conn *pgx.Conn, c spec.Config) error {
	if err := errors.Join(OwnPasswords(ctx, conn, c), Reopen(ctx, conn)); err != nil {
		return err
	}
	return execute(ctx, conn,
		// repmgr would call on the source's nodes.
		`TRUNCATE repmgr.nodes, repmgr.events, repmgr.monitoring_history`,
		`UPDATE pgkeel.provisioned SET digest = ''`,
		// No backup has the source's slots.
		`DO $$ BEGIN TRUNCATE pgkeel.slots; EXCEPTION WHEN undefined_table THEN NULL; END $$`,
		// A subscription would take its changes away from the source.
		`UPDATE pg_subscription SET subenabled = false`)
}
