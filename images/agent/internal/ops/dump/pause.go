package dump

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/wal"
	"pgkeel/agent/internal/service/postgres"
)

var errStall = errors.New("replay has to pause for this dump, and commits with synchronous_commit = remote_apply would wait for it: " +
	"dump at a time with no TRUNCATE, DROP or ALTER on the primary")

// withReplayPaused lets nothing conflict with the attempt. The standby still takes and confirms WAL.
func (d *dumper) withReplayPaused(ctx context.Context, database string, attempt func(context.Context) error) error {
	if strings.EqualFold(d.config.Settings["synchronous_commit"], "remote_apply") && len(d.config.DataNodes()) == 2 {
		return errStall
	}
	if err := takeLease(true); err != nil {
		return err
	}
	err := watched(ctx, d.harmless(), func(ctx context.Context) error {
		if err := until(ctx, func() (string, error) { return d.tryPause(ctx, database) }); err != nil {
			return err
		}
		return attempt(ctx)
	})
	if err != nil {
		return err // the lease has the pause undone
	}
	if err := d.exec(ctx, postgres.Unpause); err != nil {
		return err
	}
	return takeLease(false)
}

// tryPause leaves replay paused only at a point where it holds no lock that pg_dump would wait for without end.
func (d *dumper) tryPause(ctx context.Context, database string) (objection string, err error) {
	if objection, err = d.locked(ctx, database); objection != "" || err != nil {
		return objection, err
	}
	if err := d.exec(ctx, `SELECT pg_wal_replay_pause() WHERE current_setting('primary_conninfo') <> ''`); err != nil {
		return "", err
	}
	err = until(ctx, func() (string, error) {
		var state string
		if err := d.ask(ctx, `SELECT pg_get_wal_replay_pause_state()`, &state); err != nil || state == "paused" {
			return "", err
		} else if state == "not paused" {
			return "", errRoles
		}
		return "replay has not paused yet", nil
	})
	if err != nil {
		return "", err
	}
	if objection, err = d.locked(ctx, database); objection != "" {
		err = d.exec(ctx, postgres.Unpause)
	}
	return objection, err
}

func (d *dumper) locked(ctx context.Context, database string) (objection string, err error) {
	err = session.Local(d.config, database).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `
			SELECT coalesce('a transaction on the primary holds an exclusive lock on ' || min(pg_class.oid::regclass::text), '')
			FROM pg_locks JOIN pg_class ON pg_class.oid = relation JOIN pg_database ON pg_database.oid = database
			WHERE mode = 'AccessExclusiveLock' AND datname = current_database()`).Scan(&objection)
	})
	return objection, err
}

// harmless returns the check that ends a pause before the cluster suffers from it.
func (d *dumper) harmless() func(context.Context) error {
	primary := session.Node(d.config, d.primary).Keep(d.config.Timing().Request())
	var watch commitWatch
	return func(ctx context.Context) error {
		var received, replayed wal.LSN
		err := d.ask(ctx, `SELECT (pg_last_wal_receive_lsn() - '0/0')::bigint, (pg_last_wal_replay_lsn() - '0/0')::bigint`, &received, &replayed)
		if err != nil {
			return err
		}
		if int64(replayed.Behind(received)>>20) >= d.MaxLagMB {
			return fmt.Errorf("replay had to pause, and a failover would now have to replay %d MB of WAL first: dump at a quieter time, or raise --max-lag-mb", d.MaxLagMB)
		}
		now := commits{at: time.Now()}
		err = primary.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
			return conn.QueryRow(ctx, `
				SELECT ARRAY(SELECT backend_xid::text FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND backend_xid IS NOT NULL),
					(pg_current_wal_flush_lsn() - '0/0')::bigint`).Scan(&now.waiting, &now.flushed)
		})
		// A primary that does not answer is the agent's business.
		if err == nil && watch.stalls(now, received) {
			return errStall
		}
		return d.checkSpace()
	}
}

// commits are the transactions that waited for a standby at one moment.
type commits struct {
	waiting []string
	flushed wal.LSN
	at      time.Time
}

// commitWatch finds a commit that waits for replay, as any session may ask for.
type commitWatch struct{ oldest commits }

func (w *commitWatch) stalls(now commits, received wal.LSN) bool {
	const grace = time.Second
	if !slices.ContainsFunc(w.oldest.waiting, func(id string) bool { return slices.Contains(now.waiting, id) }) {
		w.oldest = now
	}
	// Until the standby has its WAL, a commit waits for the disk or the network.
	if received < w.oldest.flushed {
		w.oldest.at = now.at
	}
	return now.at.Sub(w.oldest.at) >= grace
}
