// Package flowback applies the changes of a publication to another server as ordinary SQL. A subscription there would take
// a superuser before PostgreSQL 16, a login on this cluster, and a way in.
package flowback

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// Stream applies each transaction once, whole and in order.
type Stream struct {
	// Origin is a replication connection.
	Origin             *pgconn.PgConn
	Slot, Publications string
	// Start is the end of the last transaction that the destination has.
	Start       pglogrepl.LSN
	Destination *pgx.Conn
	// Progress is a statement that moves the destination's position from $1 to $2. If it changes no row, nothing is committed.
	Progress string
	// GoesOn is asked a few times a second, and told whether there has been a commit since.
	GoesOn func(committed bool) bool
}

const (
	// Transactions that follow each other within this time share a commit, up to the size of a batch.
	gather = 2 * time.Millisecond
	tick   = 250 * time.Millisecond
)

type flow struct {
	Stream
	writer *writer
	// inTransaction is about the origin's.
	inTransaction bool
	// applied is committed on the destination, and received is queued for it.
	applied, received pglogrepl.LSN
	committed         bool
}

// Run returns nil once GoesOn says no.
func (s Stream) Run(ctx context.Context) error {
	options := pglogrepl.StartReplicationOptions{PluginArgs: []string{"proto_version '1'", "publication_names '" + s.Publications + "'"}}
	if err := pglogrepl.StartReplication(ctx, s.Origin, s.Slot, s.Start, options); err != nil {
		return err
	}
	f := flow{Stream: s, writer: newWriter(s.Destination), applied: s.Start, received: s.Start}
	for reported := time.Now(); ; {
		if err := f.step(ctx); err != nil {
			return err
		}
		if time.Since(reported) < tick {
			continue
		}
		if reported = time.Now(); !s.GoesOn(f.committed) {
			return nil
		}
		f.committed = false
		if err := f.report(ctx); err != nil {
			return err
		}
	}
}

// report never passes the destination's own note, so a destination that has lost commits can be told by the slot.
func (f *flow) report(ctx context.Context) error {
	return pglogrepl.SendStandbyStatusUpdate(ctx, f.Origin, pglogrepl.StandbyStatusUpdate{WALWritePosition: f.applied})
}

func (f *flow) step(ctx context.Context) error {
	pending := f.received > f.applied && !f.inTransaction
	wait := tick
	if pending {
		wait = gather
	}
	waiting, cancel := context.WithTimeout(ctx, wait)
	message, err := f.Origin.ReceiveMessage(waiting)
	cancel()
	if pgconn.Timeout(err) && ctx.Err() == nil {
		if pending {
			return f.commit(ctx)
		}
		return nil
	} else if err != nil {
		return err
	}

	switch message := message.(type) {
	case *pgproto3.ErrorResponse:
		return pgconn.ErrorResponseToPgError(message)
	case *pgproto3.CommandComplete, *pgproto3.CopyDone:
		return errors.New("this cluster's server has ended the stream")
	case *pgproto3.CopyData:
		if message.Data[0] == pglogrepl.XLogDataByteID {
			return f.take(ctx, message.Data[1:])
		}
	}
	return nil
}

func (f *flow) take(ctx context.Context, data []byte) error {
	record, err := pglogrepl.ParseXLogData(data)
	if err != nil {
		return err
	}
	message, err := pglogrepl.Parse(record.WALData)
	if err != nil {
		return err
	}
	switch message := message.(type) {
	case *pglogrepl.BeginMessage:
		f.inTransaction = true
	case *pglogrepl.CommitMessage:
		if f.inTransaction, f.received = false, message.TransactionEndLSN; f.writer.due() {
			return f.commit(ctx)
		}
	default:
		return f.writer.write(ctx, message)
	}
	return nil
}

func (f *flow) commit(ctx context.Context) error {
	if err := f.writer.commit(ctx, f.Progress, f.applied.String(), f.received.String()); err != nil {
		return fmt.Errorf("up to %s: %w", f.received, err)
	}
	f.applied, f.committed = f.received, true
	return nil
}
