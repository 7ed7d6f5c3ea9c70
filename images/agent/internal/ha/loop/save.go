package loop

import (
	"context"
	"errors"
	"time"

	"pgkeel/agent/internal/decide"
)

var errSlowDisk = errors.New("the data disk has yet to take the node's state")

// saving is a write of the state. While one hangs the loop takes no step, but it goes on looking and
// answering: the peers must hear what is wrong, and the poolers must follow a failover.
type saving struct {
	step decide.Step
	done chan error
}

// store changes the state only once it is on disk.
func (l *Loop) store(step decide.Step) error {
	if l.saving != nil {
		return errSlowDisk
	}
	save := &saving{step, make(chan error, 1)}
	l.saving = save
	go func() { save.done <- l.SaveState(*step.Store) }()
	return l.awaitSave(l.config.Timing().Probe())
}

func (l *Loop) awaitSave(patience time.Duration) error {
	select {
	case err := <-l.saving.done:
		state := *l.saving.step.Store
		if l.saving = nil; err != nil {
			return err
		}
		if state.Record.Epoch != l.state.Record.Epoch {
			l.task.abandonCopy()
		}
		l.state = state
		return nil
	case <-time.After(patience):
		return errSlowDisk
	}
}

// collectSave finishes the step whose write was slow.
func (l *Loop) collectSave(ctx context.Context) {
	if l.saving == nil {
		return
	}
	step := l.saving.step
	err := l.awaitSave(time.Millisecond)
	if err == nil {
		err = l.finish(ctx, step)
	}
	l.Problems.Note(stepWork, err)
}
