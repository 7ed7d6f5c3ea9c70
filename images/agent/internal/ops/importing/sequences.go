package importing

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
)

func (s side) sequences(ctx context.Context) ([]table, error) {
	return structs[table](ctx, s, `SELECT nspname::text, relname::text `+relations(`relkind = 'S'`))
}

// carrySequences takes two round trips, however many there are. It reads each itself: pg_sequences hides a value that is yet to be used.
func carrySequences(ctx context.Context, from, to side) error {
	theirs, err := to.sequences(ctx)
	if err != nil {
		return err
	}
	sequences, err := from.sequences(ctx)
	if err != nil {
		return err
	}
	var reads, writes pgx.Batch
	for _, sequence := range sequences {
		if !slices.Contains(theirs, sequence) {
			continue
		}
		reads.Queue(`SELECT last_value, is_called FROM ` + sequence.quoted()).QueryRow(func(row pgx.Row) error {
			var value int64
			var used bool
			err := row.Scan(&value, &used)
			writes.Queue(`SELECT setval($1::text::regclass, $2, $3)`, sequence.quoted(), value, used)
			return err
		})
	}
	if err := from.SendBatch(ctx, &reads).Close(); err != nil {
		return from.wrap(err)
	}
	return to.wrap(to.SendBatch(ctx, &writes).Close())
}
