package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/session"
)

// archiveWait stays below pgBackRest's protocol-timeout. whileArchiving ends a wait that is in vain much sooner.
const archiveWait = "--archive-timeout=25m"

// archiver is one look at the primary's.
type archiver struct {
	// oldest and newest are the ends of the queue of segments, and empty if none waits.
	oldest, newest string
	waiting        int
}

// whileArchiving runs work once the WAL that waits on the primary is in the archive, however long that takes,
// and then waits for work's own: pgBackRest goes by a segment's name, which a stray's may have too.
// It gives up if the archiver stands still.
func (r Repository) whileArchiving(ctx context.Context, progress Progress, work func(context.Context) error) error {
	if err := r.awaitBacklog(ctx, progress); err != nil {
		return err
	}
	working, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() { cancel(r.watchArchiver(working, 5*time.Second, func(archiver) bool { return false })) }()
	if err := work(working); err != nil {
		return cmp.Or(context.Cause(working), err)
	}
	return r.awaitBacklog(ctx, progress)
}

func (r Repository) awaitBacklog(ctx context.Context, progress Progress) error {
	progress = progress.sparse()
	var goal string
	return r.watchArchiver(ctx, 500*time.Millisecond, func(now archiver) bool {
		if goal = cmp.Or(goal, now.newest); now.waiting == 0 || now.oldest > goal {
			return true
		}
		if now.waiting > 1 {
			progress(fmt.Sprintf("waiting for %s to archive its backlog of %d segments", r.primary, now.waiting))
		}
		return false
	})
}

// watchArchiver looks until done returns true, or the archiver has stood still for too long.
func (r Repository) watchArchiver(ctx context.Context, every time.Duration, done func(archiver) bool) error {
	const patience = time.Minute
	var last archiver
	for moved := time.Now(); ; {
		now, err := r.lookAtArchiver(ctx)
		if err == nil {
			if done(now) {
				return nil
			}
			if now.waiting == 0 || now.oldest != last.oldest {
				moved = time.Now()
			}
			last, err = now, errors.New("`pgkeel status` says why")
		}
		if time.Since(moved) > patience {
			return fmt.Errorf("%s has archived no WAL for %s: %w", r.primary, patience, err)
		}
		if !pause(ctx, every) {
			return ctx.Err()
		}
	}
}

func (r Repository) lookAtArchiver(ctx context.Context) (a archiver, err error) {
	err = r.askPrimary(ctx, `
		SELECT coalesce(min(name), ''), coalesce(max(name), ''), count(*)
		FROM pg_ls_archive_statusdir() WHERE name ~ '^[0-9A-F]{24}\.ready$'`, &a.oldest, &a.newest, &a.waiting)
	return a, err
}

func (r Repository) askPrimary(ctx context.Context, query string, answers ...any) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	return session.Node(r.config, r.primary).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		var standby bool
		if err := conn.QueryRow(ctx, `SELECT pg_is_in_recovery()`).Scan(&standby); err != nil {
			return err
		} else if standby {
			return errors.New("it is no longer the primary")
		}
		return conn.QueryRow(ctx, query).Scan(answers...)
	})
}
