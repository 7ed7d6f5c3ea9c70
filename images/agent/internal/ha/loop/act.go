package loop

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
)

const stepWork = "carry out its last step"

// try carries the step out, and reports whether to look again at once.
func (l *Loop) try(ctx context.Context, step decide.Step) bool {
	if step.Waits() {
		if step.Why == "" {
			l.Problems.Note(stepWork, nil)
		}
		return false
	}
	// An inspection comes between two starts, and must not make each look like the first.
	tries := &l.retries
	if step.Do == action.InspectWAL {
		tries = &l.inspections
	}
	if !tries.allow(step) {
		return false
	}
	err := l.carryOut(ctx, step)
	if err == nil && step.Do == action.Start && l.retries.count > 2 {
		err = errors.New("PostgreSQL stops right after it starts; see `journalctl -u pgkeel-postgresql`")
	}
	if err != nil && !errors.Is(err, record.ErrConflict) {
		l.Problems.Note(stepWork, err)
	}
	return err == nil
}

func (l *Loop) carryOut(ctx context.Context, step decide.Step) error {
	l.watch.Taking(step)
	if next := step.Commit; next != nil {
		if err := l.Witness.Commit(ctx, *next); err != nil {
			return fmt.Errorf("writing the record: %w", err)
		}
	}
	if seed := step.Seed; seed != nil {
		if err := l.Witness.Seed(ctx, *seed); err != nil {
			return fmt.Errorf("seeding the record: %w", err)
		}
		l.seeding = ""
	}
	if step.Store != nil {
		if err := l.store(step); err != nil {
			return err
		}
	}
	return l.finish(ctx, step)
}

// finish does what follows the store.
func (l *Loop) finish(ctx context.Context, step decide.Step) error {
	phase := l.Latest().View.Server.Phase
	if l.unloaded = l.unloaded || step.Do == action.Reload; step.Store != nil || l.unloaded {
		// A server that is about to be halted need not answer first.
		if err := l.load(ctx, phase); err != nil && step.Do != action.Halt {
			return err
		}
	}

	switch step.Do {
	case "", action.Reload:
		return nil
	case action.Start:
		return l.Server.Start(ctx)
	case action.TerminateSessions:
		return l.Server.TerminateSessions(ctx)
	case action.UnblockReplay:
		return l.Server.UnblockReplay(ctx)
	case action.BeginSeeding:
		l.seeding = "" // a discard that times out may still happen, and answers from before it must not count
		err := l.Witness.Discard(ctx)
		if err == nil {
			l.seeding = rand.Text()
		}
		return err
	default:
		l.begin(ctx, step.Do)
		return nil
	}
}

// load renders the server's configuration from the state, and has a running server read it.
func (l *Loop) load(ctx context.Context, phase report.Phase) error {
	changed, err := l.Server.Render(l.state)
	if l.unloaded = l.unloaded || changed || err != nil; err != nil || !l.unloaded {
		return err
	}
	switch phase {
	case report.Running:
		if err = l.Server.Reload(ctx); err == nil && l.state.Fenced() {
			err = l.Server.ResumeReplay(ctx)
		}
	case report.Starting:
		// It cannot confirm yet, so it is asked again when it answers. A standby may need the new
		// upstream to get that far.
		if changed {
			_ = l.Server.Hangup() // too early for a pid file is early enough to read the new one
		}
		return nil
	case report.Stopped:
	}
	l.unloaded = err != nil
	return err
}

// retries slows down a step that keeps coming back, as one does that fails.
type retries struct {
	step  string
	count int
	last  time.Time
}

func (r *retries) allow(step decide.Step) bool {
	const first, longest, forgotten = 50 * time.Millisecond, 5 * time.Second, 15 * time.Second
	since := time.Since(r.last)
	if name := describe(step); name != r.step || since > forgotten {
		*r = retries{step: name}
	} else if since < min(first<<min(2*(r.count-1), 8), longest) {
		return false
	}
	r.count++
	r.last = time.Now()
	return true
}
