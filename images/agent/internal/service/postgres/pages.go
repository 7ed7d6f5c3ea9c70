package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/model/wal"
	"pgkeel/agent/internal/service/postgres/page"
)

// PageState tells whether this node's pages have checksums, and the position before which every
// change is in its files.
func PageState(ctx context.Context) (checksums bool, written wal.LSN, err error) {
	control, err := readControl(ctx)
	if err != nil {
		return false, 0, err
	}
	written, err = wal.ParseLSN(control["Latest checkpoint's REDO location"])
	return control["Data page checksum version"] != "0", written, err
}

// Answers reports whether that node's server takes a session now.
func Answers(ctx context.Context, c spec.Config, node string) bool {
	ctx, cancel := context.WithTimeout(ctx, c.Timing().DeadConnection())
	defer cancel()
	return session.Node(c, node).Once(ctx, func(context.Context, *pgx.Conn) error { return nil }) == nil
}

// Flush returns once a node's files hold every change that the primary had made before the call.
// It tells on which timeline.
func Flush(ctx context.Context, c spec.Config, primary, node string) (timeline uint32, err error) {
	const checkpointLimit, replayLimit = 15 * time.Minute, time.Minute
	ctx, cancel := context.WithTimeout(ctx, checkpointLimit)
	defer cancel()

	var goal, reached checkpoint
	if err := session.Node(c, primary).Once(ctx, goal.take); err != nil {
		return 0, fmt.Errorf("a checkpoint on %s: %w", primary, err)
	} else if goal.standby {
		return 0, fmt.Errorf("%s is no longer the primary", primary)
	} else if node == primary {
		return goal.timeline, nil
	}
	err = session.Node(c, node).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		replaying, cancel := context.WithTimeout(ctx, replayLimit)
		defer cancel()
		if err := await(replaying, conn, `SELECT coalesce(pg_last_wal_replay_lsn() - '0/0' > $1::bigint, true)`, goal.record); err != nil {
			return err
		}
		return reached.take(ctx, conn)
	})
	if err == nil && (!reached.standby || reached.timeline != goal.timeline || reached.record < goal.record) {
		err = errors.New("it does not follow that node")
	}
	if err != nil {
		return 0, fmt.Errorf("waiting for %s to replay the checkpoint of %s: %w", node, primary, err)
	}
	return goal.timeline, nil
}

type checkpoint struct {
	standby  bool
	timeline uint32
	record   int64
}

func (c *checkpoint) take(ctx context.Context, conn *pgx.Conn) error {
	if _, err := conn.Exec(ctx, `CHECKPOINT`); err != nil {
		return err
	}
	return conn.QueryRow(ctx, `SELECT pg_is_in_recovery(), timeline_id, (checkpoint_lsn - '0/0')::bigint FROM pg_control_checkpoint()`).
		Scan(&c.standby, &c.timeline, &c.record)
}

// ReadPages returns that many bytes of each page from a node's files. A page that it lacks is empty.
func ReadPages(ctx context.Context, c spec.Config, node string, places []page.Place, length int) (pages []page.Page, err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	files, offsets := make([]string, len(places)), make([]int64, len(places))
	for i, at := range places {
		files[i], offsets[i] = string(at.File), at.Offset()
	}
	err = session.Node(c, node).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		rows, _ := conn.Query(ctx, `
			SELECT pg_read_binary_file(file, start, $3, true)
			FROM unnest($1::text[], $2::bigint[]) WITH ORDINALITY AS place (file, start, n) ORDER BY n`, files, offsets, length)
		pages, err = pgx.CollectRows(rows, pgx.RowTo[page.Page])
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading pages of %s: %w", node, err)
	}
	return pages, nil
}
