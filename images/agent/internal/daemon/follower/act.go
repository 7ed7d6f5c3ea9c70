package follower

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/decide/follow"
	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/ops/backup"
	"pgkeel/agent/internal/ops/provision"
	"pgkeel/agent/internal/service/postgres"
)

const stepWork = "carry out its last step"

// task is an action that may take long. It runs beside the loop, which stores nothing meanwhile.
type task struct {
	action action.Name
	cancel context.CancelFunc
	done   chan struct{}

	// These are the task's own until done is closed.
	state report.FollowState
	err   error
}

func (t *task) doing() action.Name {
	if t == nil {
		return ""
	}
	return t.action
}

func (l *Loop) try(ctx context.Context, view follow.View, step follow.Step) {
	const retryAfter = 3 * time.Second
	switch {
	case step.Store != nil:
		l.Problems.Note(stepWork, save(&l.state, *step.Store))
		l.Pace.Hurry()
	case step.Do == "":
		if step.Why == "" {
			l.Problems.Note(stepWork, nil)
		}
	case time.Since(l.lastTry) < retryAfter:
	case step.Do == action.Start:
		l.starts, l.lastTry = l.starts+1, time.Now()
		l.Problems.Note(stepWork, l.Server.Start(ctx))
	default:
		l.begin(ctx, step.Do, view.Statuses[view.Name])
	}
}

// save changes the state only once it is on disk.
func save(state *report.FollowState, next report.FollowState) error {
	err := disk.Save(paths.Following, next)
	if err == nil {
		*state = next
	}
	return err
}

func (l *Loop) begin(ctx context.Context, work action.Name, own report.NodeStatus) {
	ctx, cancel := context.WithCancel(ctx)
	t := &task{action: work, cancel: cancel, done: make(chan struct{}), state: l.state}
	l.task = t
	go func() {
		defer l.Pace.Hurry()
		defer close(t.done)
		switch work {
		case follow.Restore:
			t.err = l.restore(ctx, &t.state, own.Following.Source)
		case action.Promote:
			t.err = l.promote(ctx, &t.state, own.Server.Standby)
		case action.Halt:
			t.err = l.Server.Halt(ctx)
		default:
			t.err = l.Server.Stop(ctx)
		}
	}()
}

func (l *Loop) collectTask() {
	if l.task == nil {
		return
	}
	select {
	case <-l.task.done:
		l.endTask()
	default:
	}
}

func (l *Loop) endTask() {
	t := l.task
	if t == nil {
		return
	}
	t.cancel()
	<-t.done
	if l.state, l.task = t.state, nil; t.err != nil {
		l.lastTry, t.err = time.Now(), fmt.Errorf("%s: %w", t.action, t.err)
	}
	l.Problems.Note(stepWork, t.err)
}

func (l *Loop) restore(ctx context.Context, state *report.FollowState, source report.Source) error {
	before, next := *state, *state
	next.Stanza, next.Backup, next.Fork = "", "", nil
	if err := errors.Join(l.Server.Stop(ctx), backup.Withhold()); err != nil {
		return err
	}
	if err := save(state, next); err != nil {
		return err
	}
	if undone, err := l.Data.RestoreToFollow(ctx, source.Stanza, source.BackupSize); undone {
		return errors.Join(err, save(state, before))
	} else if err != nil {
		return err
	}
	next.Stanza, next.Backup = source.Stanza, source.Backup
	return save(state, next)
}

// promote makes the data this cluster's own, while clients are shut out. It can be repeated.
func (l *Loop) promote(ctx context.Context, state *report.FollowState, standby bool) error {
	err := errors.Join(backup.Withhold(), l.Server.TerminateSessions(ctx))
	if err == nil && standby {
		err = l.Server.Promote(ctx)
	}
	if err == nil {
		err = session.Local(l.config, session.Database).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error { return provision.Adopt(ctx, conn, l.config) })
	}
	if err != nil {
		return err
	}
	// A pooler could not log a client in to the server who had come in under the source's secret.
	if err := provision.Apply(ctx, l.config); err != nil {
		log.Printf("the new primary tries this again: %v", err)
	}
	next := *state
	next.Fork = &report.Fork{Stanza: state.Stanza}
	if next.Fork.Log, err = postgres.ReadWAL(paths.Data + "/pg_wal"); err != nil {
		return err
	}
	return save(state, next)
}
