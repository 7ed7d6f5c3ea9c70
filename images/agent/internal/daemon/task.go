package daemon

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/model/wal"
	"pgkeel/agent/internal/ops/backup"
	"pgkeel/agent/internal/ops/repair"
	"pgkeel/agent/internal/ops/verify"
	"pgkeel/agent/internal/service/postgres"
	"pgkeel/agent/internal/service/repmgr"
)

// task is an action that may take long. It runs beside the main loop, which has to go on
// answering peers and following the record.
type task struct {
	action decide.Action
	cancel context.CancelFunc
	done   chan struct{}

	// These are set when done is closed.
	err  error
	mark wal.LSN
	// whole is set if the task leaves a whole copy of the data behind.
	whole bool
}

func (t *task) doing() decide.Action {
	if t == nil {
		return ""
	}
	return t.action
}

// abandonCopy ends a copy from a node that is no longer primary.
func (t *task) abandonCopy() {
	if t.doing() == decide.Clone || t.doing() == decide.Rewind {
		t.cancel()
	}
}

func (a *agent) begin(ctx context.Context, work decide.Action) {
	if a.task != nil { // only a Mark lets another step begin
		a.task.cancel()
	}
	ctx, cancel := context.WithCancel(ctx)
	t := &task{action: work, cancel: cancel, done: make(chan struct{})}
	a.task = t
	go func(state decide.State, began time.Time) {
		defer cancel()
		if t.err = a.work(ctx, t, state); t.err == nil {
			log.Printf("%s: done in %s", work, time.Since(began).Round(time.Millisecond))
		}
		close(t.done)
		a.pace.Hurry()
	}(a.state, time.Now())
}

func (a *agent) work(ctx context.Context, t *task, state decide.State) (err error) {
	primary := state.Record.Primary
	switch t.action {
	case decide.Initialize:
		return a.initialize(ctx)
	case decide.Stop:
		return a.server.Stop(ctx)
	case decide.Halt:
		return a.server.Halt(ctx)
	case decide.Checksum:
		return a.server.SetChecksums(ctx)
	case decide.RepairPages:
		return repair.ApplyPatches()
	case decide.Reinitialize:
		if err := repair.SetAside(decide.Reinitialize); err != nil {
			return err
		}
		return a.server.Replace(ctx, a.server.Initialize)
	case decide.Promote:
		return a.server.Promote(ctx)
	case decide.Barrier:
		t.mark, err = a.server.Barrier(ctx, state.Required)
		return err
	case decide.Rewind:
		// Patches are for the history that the data had when they were fetched.
		if err := errors.Join(repair.Withdraw(decide.RepairPages), repmgr.AwaitPrimary(ctx, a.config, primary)); err != nil {
			t.whole = true // untouched, so the next try need not be a clone
			return err
		}
		err = a.server.Rewind(ctx, func(ctx context.Context) error { return repmgr.Rejoin(ctx, a.config, primary) })
	case decide.Clone:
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
		return a.server.Initialize(ctx)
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
	if err := errors.Join(repair.Withdraw(decide.RepairPages), repair.SetAside(decide.Clone), repmgr.AwaitPrimary(ctx, a.config, primary)); err != nil {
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
	} else if t.action == decide.Barrier {
		a.watch.BarrierSet(t.mark)
	}
}
