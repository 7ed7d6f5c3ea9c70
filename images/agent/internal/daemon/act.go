package daemon

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
)

const stepWork = "carry out its last step"

// try carries the step out, and reports whether to look again at once.
func (a *agent) try(ctx context.Context, step decide.Step) bool {
	if step.Waits() {
		if step.Why == "" {
			a.faults.note(stepWork, nil)
		}
		return false
	}
	if !a.retries.allow(step) {
		return false
	}
	err := a.carryOut(ctx, step)
	if err == nil && step.Do == action.Start && a.retries.count > 2 {
		err = errors.New("PostgreSQL stops right after it starts; see `journalctl -u pgkeel-postgresql`")
	}
	if err != nil && !errors.Is(err, record.ErrConflict) {
		a.faults.note(stepWork, err)
	}
	return err == nil
}

func (a *agent) carryOut(ctx context.Context, step decide.Step) error {
	a.watch.Taking(step)
	if next := step.Commit; next != nil {
		if err := a.witness.write(*next, func() error { return a.witness.store.Commit(ctx, *next) }); err != nil {
			return fmt.Errorf("writing the record: %w", err)
		}
	}
	if seed := step.Seed; seed != nil {
		if err := a.witness.write(*seed, func() error { return a.witness.store.Seed(ctx, *seed) }); err != nil {
			return fmt.Errorf("seeding the record: %w", err)
		}
		a.seeding = ""
	}
	if step.Store != nil {
		if err := a.store(*step.Store); err != nil {
			return err
		}
	}
	phase := a.latest.Load().view.Server.Phase
	if a.unloaded = a.unloaded || step.Do == action.Reload; step.Store != nil || a.unloaded {
		// A server that is about to be halted need not answer first.
		if err := a.load(ctx, phase); err != nil && step.Do != action.Halt {
			return err
		}
	}

	switch step.Do {
	case "", action.Reload:
		return nil
	case action.Start:
		return a.server.Start(ctx)
	case action.TerminateSessions:
		return a.server.TerminateSessions(ctx)
	case action.BeginSeeding:
		a.seeding = "" // a discard that times out may still happen, and answers from before it must not count
		err := a.witness.write(record.Record{}, func() error { return a.witness.store.Discard(ctx) })
		if err == nil {
			a.seeding = rand.Text()
		}
		return err
	default:
		a.begin(ctx, step.Do)
		return nil
	}
}

func (a *agent) store(state report.State) error {
	if err := disk.Save(paths.State, state); err != nil {
		return err
	}
	if state.Record.Epoch != a.state.Record.Epoch {
		a.task.abandonCopy()
	}
	a.state = state
	return nil
}

// load renders the server's configuration from the state, and has a running server read it.
func (a *agent) load(ctx context.Context, phase report.Phase) error {
	changed, err := a.server.Render(a.state)
	if a.unloaded = a.unloaded || changed || err != nil; err != nil || !a.unloaded {
		return err
	}
	switch phase {
	case report.Running:
		if err = a.server.Reload(ctx); err == nil && a.state.Fenced() {
			err = a.server.ResumeReplay(ctx)
		}
	case report.Starting:
		// It cannot confirm yet, so it is asked again when it answers. A standby may need the new
		// upstream to get that far.
		if changed {
			_ = a.server.Hangup() // too early for a pid file is early enough to read the new one
		}
		return nil
	case report.Stopped:
	}
	a.unloaded = err != nil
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
