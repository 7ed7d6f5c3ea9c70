package flowback

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A batch is sent when it has this many statements or bytes, so that a large transaction needs little memory.
const batchStatements, batchBytes = 1000, 4 << 20

// writer has one transaction open on the destination, and sends its statements in batches.
type writer struct {
	conn      *pgx.Conn
	relations map[uint32]*relation

	batch *pgconn.Batch
	// queued describes each statement of the batch that has to change one row, and is empty for the others.
	queued []string
	bytes  int
	// began is zero while no transaction is open.
	began time.Time
}

func newWriter(conn *pgx.Conn) *writer {
	return &writer{conn: conn, relations: map[uint32]*relation{}, batch: &pgconn.Batch{}}
}

// due keeps a steady stream from never being committed.
func (w *writer) due() bool { return time.Since(w.began) > 20*time.Millisecond }

func (w *writer) write(ctx context.Context, message pglogrepl.Message) error {
	switch message := message.(type) {
	case *pglogrepl.RelationMessage:
		return w.learn(ctx, message)
	case *pglogrepl.InsertMessage:
		return w.change(ctx, w.relations[message.RelationID].insert(message.Tuple))
	case *pglogrepl.UpdateMessage:
		return w.change(ctx, w.relations[message.RelationID].update(message.OldTuple, message.NewTuple))
	case *pglogrepl.DeleteMessage:
		return w.change(ctx, w.relations[message.RelationID].delete(message.OldTuple))
	case *pglogrepl.TruncateMessage:
		for _, id := range message.RelationIDs {
			if err := w.change(ctx, w.relations[id].truncate()); err != nil {
				return err
			}
		}
	}
	return nil
}

// learn forgets the prepared statements when a table may have changed: they would read values as the types that its columns had.
func (w *writer) learn(ctx context.Context, message *pglogrepl.RelationMessage) (err error) {
	if w.relations[message.RelationID] != nil {
		if err := w.send(ctx); err != nil {
			return err
		}
		if err := w.conn.DeallocateAll(ctx); err != nil {
			return err
		}
	}
	w.relations[message.RelationID], err = describe(ctx, w.conn, message)
	return err
}

func (w *writer) change(ctx context.Context, s statement) error {
	if s.text == "" {
		return nil
	}
	// pgx keeps it by its text. The server finds the type of each value from its column.
	prepared, err := w.conn.Prepare(ctx, s.text, s.text)
	if err != nil {
		return fmt.Errorf("%.200s: %w", s.text, err)
	}
	if w.began.IsZero() {
		w.began, w.queued = time.Now(), append(w.queued, "")
		w.batch.ExecParams("BEGIN", nil, nil, nil, nil)
	}
	w.batch.ExecPrepared(prepared.Name, s.values, nil, nil)
	w.queued = append(w.queued, s.needsRow)
	for _, value := range s.values {
		w.bytes += len(value)
	}
	if len(w.queued) >= batchStatements || w.bytes >= batchBytes {
		return w.send(ctx)
	}
	return nil
}

// send fails where a subscription would go on: a row that is missing means that the two sides differ.
func (w *writer) send(ctx context.Context) error {
	batch, queued := w.batch, w.queued
	if w.batch, w.queued, w.bytes = new(pgconn.Batch), nil, 0; len(queued) == 0 {
		return nil
	}
	results, err := w.conn.PgConn().ExecBatch(ctx, batch).ReadAll()
	if err != nil {
		return err
	}
	for i, result := range results {
		if queued[i] != "" && result.CommandTag.RowsAffected() != 1 {
			return fmt.Errorf("%s has changed %d rows, not one", queued[i], result.CommandTag.RowsAffected())
		}
	}
	return nil
}

func (w *writer) commit(ctx context.Context, progress, from, to string) error {
	if err := w.change(ctx, statement{progress, [][]byte{[]byte(from), []byte(to)}, "the note of progress"}); err != nil {
		return err
	}
	if err := w.send(ctx); err != nil {
		return err
	}
	w.began = time.Time{}
	_, err := w.conn.Exec(ctx, "COMMIT")
	return err
}
