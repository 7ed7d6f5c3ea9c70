package loop

import (
	"context"
	"errors"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/model/record"
)

// order is an operator's command. It runs in the loop, so it never races with a step.
type order struct {
	plan   func(decide.View) (decide.Step, error)
	result chan error
}

func (l *Loop) takeOrder(ctx context.Context, view decide.View) bool {
	select {
	case order := <-l.orders:
		step, err := order.plan(view)
		if err == nil {
			logStep(step)
			err = l.carryOut(ctx, step)
		}
		order.result <- err
		return true
	default:
		return false
	}
}

// Settled returns the latest view, after a short wait if a change of the record is still on its way to this node.
func (l *Loop) Settled(ctx context.Context) decide.View {
	ctx, cancel := context.WithTimeout(ctx, l.config.Timing().Request())
	defer cancel()
	for view := range l.Views(ctx) {
		if !view.WitnessAnswers || view.WitnessRecord.Equal(view.State.Record) {
			return view
		}
	}
	return l.Latest().View
}

// Submit has the loop take the step that plan makes of its next view. It returns once the published view shows the result.
func (l *Loop) Submit(ctx context.Context, plan func(decide.View) (decide.Step, error)) (err error) {
	for range 5 {
		order := order{plan, make(chan error, 1)}
		l.Pace.Hurry()
		select {
		case l.orders <- order:
			err = <-order.result
		case <-ctx.Done():
			return ctx.Err()
		}
		done := time.Now()
		for range l.Pace.Turns(ctx) {
			if !l.Latest().At.Before(done) {
				break
			}
		}
		if !errors.Is(err, record.ErrConflict) && !errors.Is(err, decide.ErrNoWitness) {
			break
		}
		l.Settled(ctx)
	}
	return err
}
