package witness

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/record"
)

// format is the newest version of the stored record that this agent understands.
const format = 1

// errTooNew means that a newer agent has written the record.
var errTooNew = errors.New("the record is too new")

// store is the record's row on the witness.
type store struct {
	witness *session.Session
}

// read returns the record, which is the zero value on a blank witness.
func (s store) read(ctx context.Context) (record.Record, error) {
	var row record.Record
	var stored int
	err := s.witness.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		err := conn.QueryRow(ctx, `SELECT format, record FROM pgkeel.record`).Scan(&stored, &row)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		}
		return err
	})
	if err == nil && stored > format {
		return record.Record{}, fmt.Errorf("%w: it has format %d, and this agent reads up to %d: use a newer image", errTooNew, stored, format)
	}
	return row, err
}

func (s store) commit(ctx context.Context, next record.Record) error {
	return s.write(ctx, `
		UPDATE pgkeel.record SET format = $1, record = $2
		WHERE record->>'incarnation' = $3 AND (record->'version')::bigint = $4 AND format <= $1`,
		format, next, next.Incarnation, next.Version-1)
}

func (s store) seed(ctx context.Context, seed record.Record) error {
	return s.write(ctx, `INSERT INTO pgkeel.record (format, record) VALUES ($1, $2) ON CONFLICT DO NOTHING`, format, seed)
}

func (s store) discard(ctx context.Context) error {
	return s.witness.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `DELETE FROM pgkeel.record`)
		return err
	})
}

func (s store) write(ctx context.Context, statement string, args ...any) error {
	return s.witness.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		result, err := conn.Exec(ctx, statement, args...)
		if err == nil && result.RowsAffected() == 0 {
			return record.ErrConflict
		}
		return err
	})
}
