package reconcile

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/observe/problems"
	"pgkeel/agent/internal/ops/provision"
)

const evicting = "end the sessions that have lost their access"

// evict works until this node's catalog has the whole spec, and no session is left that could not log in again.
// It has a session of its own, and does not wait for provisioning, which may keep failing or hang on a lock.
func evict(ctx context.Context, c spec.Config, tracker *problems.Tracker) {
	// Provisioning takes some rights away for a moment. Until it is done, a session must lack its right for longer.
	const every, grace = 250 * time.Millisecond, 2 * time.Second
	local := session.Local(c, session.Database).Keep(c.Timing().DeadConnection())
	defer local.Close(ctx)
	for since := map[int32]time.Time{}; ctx.Err() == nil; time.Sleep(every) {
		var done, reached bool
		err := local.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
			reached = true
			arrived, err := provision.Arrived(ctx, conn, c)
			if err != nil {
				return err
			}
			pids, err := provision.Unentitled(ctx, conn)
			if err != nil {
				return err
			}
			var due []int32
			earlier := since
			since, done = map[int32]time.Time{}, arrived && len(pids) == 0
			for _, pid := range pids {
				if since[pid] = earlier[pid]; since[pid].IsZero() {
					since[pid] = time.Now()
				}
				if arrived || time.Since(since[pid]) > grace {
					due = append(due, pid)
				}
			}
			return provision.Evict(ctx, conn, due)
		})
		// The status tells of a server that is down in other words.
		if !done && (err == nil || !reached) {
			err = problems.ErrNotYet
		}
		if tracker.Note(evicting, err); err == nil {
			return
		}
	}
}
