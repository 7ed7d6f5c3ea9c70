package dump

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/wal"
	"pgkeel/agent/internal/service/postgres"
)

// besideReplay leaves the standby as fit for reads and for a failover as it was.
func (d *dumper) besideReplay(ctx context.Context, database string, attempt func(context.Context) error) error {
	return session.Node(d.config, d.primary).In(database).Once(ctx, func(ctx context.Context, primary *pgx.Conn) error {
		// Vacuum spares what this snapshot sees, and so all that a later one on the standby does.
		if _, err := primary.Exec(ctx, `SET idle_in_transaction_session_timeout = 0; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT`); err != nil {
			return err
		}
		if err := d.catchUp(ctx); err != nil {
			return err
		}
		before, err := d.files(ctx, database)
		if err != nil {
			return err
		}
		if err := watched(ctx, d.blocksNoReplay, attempt); err != nil {
			return err
		}
		// A table that is rewritten between pg_dump's snapshot and its lock reads as empty, with no error.
		after, err := d.files(ctx, database)
		for table, file := range after {
			if old, existed := before[table]; existed && old != file {
				return fmt.Errorf("%s was truncated or rewritten meanwhile", table)
			}
		}
		return err
	})
}

// catchUp returns once the standby shows every commit that has been acknowledged so far.
func (d *dumper) catchUp(ctx context.Context) error {
	if d.held {
		return nil
	}
	var goal, replayed wal.LSN
	err := session.Node(d.config, d.primary).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT (pg_current_wal_flush_lsn() - '0/0')::bigint`).Scan(&goal)
	})
	if err != nil {
		return fmt.Errorf("asking %s for the end of its WAL: %w", d.primary, err)
	}
	return until(ctx, func() (string, error) {
		if err := d.ask(ctx, `SELECT (pg_last_wal_replay_lsn() - '0/0')::bigint`, &replayed); err != nil || replayed >= goal {
			return "", err
		}
		return fmt.Sprintf("replay is %d bytes short of the dump's start", goal-replayed), nil
	})
}

// files maps each table to the number of its file.
func (d *dumper) files(ctx context.Context, database string) (files map[string]string, err error) {
	err = session.Local(d.config, database).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `
			SELECT jsonb_object_agg(oid::regclass, relfilenode::text) FROM pg_class WHERE relkind = 'r' AND relpersistence = 'p'`).Scan(&files)
	})
	return files, err
}

func (d *dumper) blocksNoReplay(ctx context.Context) error {
	var blocks bool
	// pg_blocking_pids knows nothing of the process that replays. pg_locks is dear, so it is read only while that waits.
	err := d.ask(ctx, `
		SELECT coalesce(bool_or(CASE WHEN wait_event_type = 'Lock' THEN EXISTS (
			SELECT FROM pg_locks wanted JOIN pg_locks held USING (database, relation)
			WHERE wanted.pid = replay.pid AND NOT wanted.granted AND held.granted AND held.pid IN (SELECT pid `+postgres.DumpSessions+`)
		) END), false) FROM pg_stat_activity replay WHERE backend_type = 'startup'`, &blocks)
	if blocks {
		return errors.New("the primary has taken an exclusive lock on a table of the dump")
	}
	return err
}
