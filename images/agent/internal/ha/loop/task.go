package loop

import (
	"context"
	"fmt"
	"log"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/wal"
)

// task is an action that may take long. It runs beside the loop, which has to go on
// answering peers and following the record.
type task struct {
	action action.Name
	// seen is the server as it was when the task began.
	seen   report.Server
	cancel context.CancelFunc
	done   chan struct{}

	// These are set when done is closed.
	err     error
	barrier wal.LSN
	extent  wal.Extent
	// complete is set if the task leaves a complete copy of the data behind.
	complete bool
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

func (l *Loop) begin(ctx context.Context, work action.Name) {
	if l.task != nil { // only a Barrier lets another step begin
		l.task.cancel()
	}
	ctx, cancel := context.WithCancel(ctx)
	t := &task{action: work, seen: l.Latest().View.Server, cancel: cancel, done: make(chan struct{})}
	l.task = t
	go func(state report.State, began time.Time) {
		defer cancel()
		if t.err = l.perform(ctx, t, state); t.err == nil {
			log.Printf("%s: done in %s", work, time.Since(began).Round(time.Millisecond))
		}
		close(t.done)
		l.Pace.Hurry()
	}(l.state, time.Now())
}

func (l *Loop) perform(ctx context.Context, t *task, state report.State) (err error) {
	switch t.action {
	case action.Stop:
		return l.Server.Stop(ctx)
	case action.Halt:
		return l.Server.Halt(ctx)
	case action.Promote:
		return l.Server.Promote(ctx)
	case action.Barrier:
		t.barrier, err = l.Server.Barrier(ctx, state.Required)
		return err
	case action.InspectWAL:
		t.extent, err = l.Server.InspectWAL(ctx, t.seen)
		return err
	case action.Checksum:
		return l.Server.SetChecksums(ctx)
	case action.Initialize:
		return l.Data.Initialize(ctx)
	case action.Reinitialize:
		return l.Data.Reinitialize(ctx)
	case action.RepairPages:
		return l.Data.RepairPages()
	case action.FetchWAL:
		return l.Data.FetchWAL(ctx)
	case action.Rewind:
		t.complete, err = l.Data.Rewind(ctx, state.Record.Primary)
		return err
	case action.Clone:
		err = l.Data.Clone(ctx, state.Record.Primary, state.Keep)
		t.complete = err == nil
		return err
	default:
		return fmt.Errorf("no such action: %q", t.action)
	}
}

// collectTask takes in the result of a task that has ended.
func (l *Loop) collectTask() {
	t := l.task
	if t == nil {
		return
	}
	select {
	case <-t.done:
	default:
		return
	}
	if t.complete && l.state.Rebuilding {
		state := l.state
		state.Rebuilding, state.Keep = false, ""
		if err := l.store(decide.Step{Store: &state}); err != nil {
			l.Problems.Note(stepWork, err)
			return
		}
	}
	l.task = nil
	switch {
	case t.err != nil:
		l.Problems.Note(stepWork, fmt.Errorf("%s: %w", t.action, t.err))
		if t.action == action.FetchWAL {
			l.watch.FetchFailed()
		}
	case t.action == action.Barrier:
		l.watch.BarrierSet(t.barrier)
	case t.action == action.InspectWAL:
		l.watch.Inspected(t.extent)
	}
}
