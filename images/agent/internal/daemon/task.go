package daemon

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/wal"
	"pgkeel/agent/internal/ops/backup"
	"pgkeel/agent/internal/ops/provision"
	"pgkeel/agent/internal/ops/repair"
	"pgkeel/agent/internal/ops/verify"
	"pgkeel/agent/internal/service/postgres"
	"pgkeel/agent/internal/service/repmgr"
)

// task is an action that may take long. It runs beside the main loop, which has to go on
// answering peers and following the record.
type task struct {
	action action.Name
	cancel context.CancelFunc
	done   chan struct{}

	// These are set when done is closed.
	err  error
	mark wal.LSN
	// whole is set if the task leaves a whole copy of the data behind.
	whole bool
}

func (t *task) doing() action.Name {
	if t == nil {
		return ""
	}
	return t.action
}

// abandonCopy ends a copy from a node that is no longer primary.
func (t *task) abandonCopy() {
	if t.doing() == action.Clone || t.doing() == action.Rewind {
		t.cancel()
	}
}

func (a *agent) begin(ctx context.Context, work action.Name) {
	if a.task != nil { // only a Mark lets another step begin
		a.task.cancel()
	}
	ctx, cancel := context.WithCancel(ctx)
	t := &task{action: work, cancel: cancel, done: make(chan struct{})}
	a.task = t
	go func(state report.State, began time.Time) {
		defer cancel()
		if t.err = a.work(ctx, t, state); t.err == nil {
			log.Printf("%s: done in %s", work, time.Since(began).Round(time.Millisecond))
		}
		close(t.done)
		a.pace.Hurry()
	}(a.state, time.Now())
}

func (a *agent) work(ctx context.Context, t *task, state report.State) (err error) {
	primary := state.Record.Primary
	switch t.action {
	case action.Initialize:
		return a.initialize(ctx)
	case action.Stop:
		return a.server.Stop(ctx)
	case action.Halt:
		return a.server.Halt(ctx)
	case action.Checksum:
		return a.server.SetChecksums(ctx)
	case action.RepairPages:
		return repair.ApplyPatches()
	case action.Reinitialize:
		if err := repair.SetAside(action.Reinitialize); err != nil {
			return err
		}
		return a.server.Replace(ctx, a.initialize)
	case action.Promote:
		return a.server.Promote(ctx)
	case action.Barrier:
		t.mark, err = a.server.Barrier(ctx, state.Required)
		return err
	case action.Rewind:
		// Patches are for the history that the data had when they were fetched.
		if err := errors.Join(repair.Withdraw(action.RepairPages), repmgr.AwaitPrimary(ctx, a.config, primary)); err != nil {
			t.whole = true // untouched, so the next try need not be a clone
			return err
		}
		err = a.server.Rewind(ctx, func(ctx context.Context) error { return repmgr.Rejoin(ctx, a.config, primary) })
	case action.Clone:
		err = a.clone(ctx, primary)
	default:
		return fmt.Errorf("no such action: %q", t.action)
	}
	t.whole = err == nil
	return err
}

// initialize is the one place that reads restore_from, so no later change of that touches the data.
func (a *agent) initialize(ctx context.Context) error {
	if a.config.RestoreFrom == nil || a.config.IsWitness() {
		statements := provision.Foundation(a.config)
		if a.config.IsWitness() {
			statements = append(statements, record.Schema)
		}
		return a.server.Initialize(ctx, statements)
	}
	defer a.progress.Store(nil)
	return postgres.Create(func(dir string) error {
		return backup.Restore(ctx, a.config, dir, func(sentence string) {
			log.Print(sentence)
			a.progress.Store(&sentence)
		})
	})
}

// clone lets the old data go only once the new has passed its checksums.
func (a *agent) clone(ctx context.Context, primary string) error {
	if err := errors.Join(repair.Withdraw(action.RepairPages), repair.SetAside(action.Clone), repmgr.AwaitPrimary(ctx, a.config, primary)); err != nil {
		return err
	}
	return a.server.Replace(ctx, func(ctx context.Context) error {
		if err := repmgr.Clone(ctx, a.config, primary); err != nil {
			return err
		}
		return verify.Clone(ctx, a.config, primary)
	})
}

// collectTask takes in the result of a task that has ended.
func (a *agent) collectTask() {
	t := a.task
	if t == nil {
		return
	}
	select {
	case <-t.done:
	default:
		return
	}
	if t.whole {
		state := a.state
		state.Rebuilding = false
		if err := a.store(state); err != nil {
			a.faults.note(stepWork, err)
			return
		}
	}
	a.task = nil
	if t.err != nil {
		a.faults.note(stepWork, fmt.Errorf("%s: %w", t.action, t.err))
	} else if t.action == action.Barrier {
		a.watch.BarrierSet(t.mark)
	}
}
