package importing

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

// slotState is that of the slot in which a side keeps its changes for the other.
type slotState struct {
	Exists bool
	// Lost is set once the server has removed WAL that the slot needs.
	Lost bool
}

func (s slotState) usable() bool { return s.Exists && !s.Lost }

func (s side) slotState(ctx context.Context) (state slotState, err error) {
	err = s.QueryRow(ctx, `
		SELECT true, coalesce(to_jsonb(s) ->> 'wal_status' = 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL, false)
		FROM pg_replication_slots s WHERE slot_name = $1`, s.slot).Scan(&state.Exists, &state.Lost)
	if errors.Is(err, pgx.ErrNoRows) {
		return state, nil
	}
	return state, s.wrap(err)
}

// ensureSlot replaces a lost one too, so it is for a time when nothing depends on the old one. It waits for the server's open transactions.
func (s side) ensureSlot(ctx context.Context) error {
	state, err := s.slotState(ctx)
	if err != nil || state.usable() {
		return err
	}
	create := `SELECT pg_create_logical_replication_slot($1, 'pgoutput')`
	if s.major() >= 17 {
		create = `SELECT pg_create_logical_replication_slot($1, 'pgoutput', failover => true)`
	}
	if err := s.dropSlots(ctx, s.slot); err != nil {
		return err
	}
	_, err = s.Exec(ctx, create, s.slot)
	return s.wrap(err)
}

// matchingSlots are those of this database whose names match $1.
const matchingSlots = `FROM pg_replication_slots WHERE database = current_database() AND slot_name ~ ('^(' || $1 || ')$')`

func (s side) retainedBytes(ctx context.Context, pattern string) (uint64, error) {
	return one[uint64](ctx, s, `SELECT greatest(max(pg_current_wal_lsn() - restart_lsn), 0)::bigint `+matchingSlots, pattern)
}

// dropSlots fails while one is being read.
func (s side) dropSlots(ctx context.Context, pattern string) error {
	_, err := s.Exec(ctx, `SELECT pg_drop_replication_slot(slot_name) `+matchingSlots, pattern)
	return s.wrap(err)
}

// releaseWAL lets a drained side's slot keep up. The position is read before the gate, so no write that is taken after an opening is skipped.
func (s side) releaseWAL(ctx context.Context) error {
	position, err := one[string](ctx, s, `SELECT pg_current_wal_lsn()::text`)
	if err != nil {
		return err
	}
	skip := `pg_replication_slot_advance(slot_name, $2::text::pg_lsn)`
	if s.major() == 10 {
		skip = `(SELECT count(*) FROM pg_logical_slot_get_binary_changes(slot_name, $2::text::pg_lsn, NULL, 'proto_version', '1', 'publication_names', '` + publications + `'))`
	}
	_, err = s.Exec(ctx, `SELECT `+skip+` FROM pg_replication_slots, pgkeel_import.gate
		WHERE slot_name = $1 AND NOT active AND confirmed_flush_lsn < $2::text::pg_lsn AND state = 'drained'`, s.slot, position)
	return s.wrap(err)
}

// durablePosition is past all that has been committed, and is on whichever server takes over from this one.
func (s side) durablePosition(ctx context.Context) (string, error) {
	return one[string](ctx, s, `UPDATE pgkeel_import.gate SET claim = claim RETURNING pg_current_wal_insert_lsn()::text`)
}

// copySlots matches the names of the slots that the import's subscriptions, past and present, make on the source for the copy of a table.
func (s side) copySlots(ctx context.Context) (string, error) {
	return one[string](ctx, s, `SELECT format('pg_(?!(%s)_)\d+_sync_\d+_%s',
		(SELECT string_agg(oid::text, '|') FROM pg_subscription WHERE subname !~ '^pgkeel_import_'), system_identifier) FROM pg_control_system()`)
}
