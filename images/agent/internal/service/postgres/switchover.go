package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/model/wal"
)

// PrepareShutdown has the primary write now what its shutdown would write while clients wait.
func PrepareShutdown(ctx context.Context, c spec.Config, primary string) error {
	if err := Checkpoint(ctx, c, primary); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timing().Grace())
	defer cancel()
	_ = session.Node(c, primary).Once(ctx, fillSegment) // without it the clients only wait a little longer
	return nil
}

// fillSegment uses up most of the current WAL segment. A server that archives pads the rest at its shutdown, and sends
// all of that to the standbys. Here it goes in pieces that each wait for a standby, so no client's commit queues behind more than one.
func fillSegment(ctx context.Context, conn *pgx.Conn) error {
	// The spare is for what clients write until they are held.
	const piece, spare = 256 << 10, 512 << 10
	var archives bool
	var at wal.LSN
	err := conn.QueryRow(ctx, `SELECT current_setting('archive_mode') <> 'off', (pg_current_wal_insert_lsn() - '0/0')::bigint`).Scan(&archives, &at)
	for end := (at/wal.SegmentSize+1)*wal.SegmentSize - spare; err == nil && archives && at+piece < end; {
		err = conn.QueryRow(ctx, `
			SELECT (pg_logical_emit_message(true, 'pgkeel', repeat(' ', $1)) - '0/0')::bigint
			FROM set_config('synchronous_commit', 'on', true)`, piece).Scan(&at)
	}
	return err
}
