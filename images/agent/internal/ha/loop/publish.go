package loop

import (
	"context"
	"fmt"
	"iter"
	"log"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/ha/peer"
	"pgkeel/agent/internal/model/report"
)

// Snapshot is what the loop last saw.
type Snapshot struct {
	At   time.Time
	View decide.View
	// Statuses has this node's too.
	Statuses report.NodeStatuses

	replaced chan struct{}
}

// Latest returns nil until the loop has had its first look.
func (l *Loop) Latest() *Snapshot {
	if latest := l.latest.Load(); !latest.At.IsZero() {
		return latest
	}
	return nil
}

// Views yields the latest view, and then each new one until the context ends. While the loop hangs, it repeats the last.
func (l *Loop) Views(ctx context.Context) iter.Seq[decide.View] {
	return func(yield func(decide.View) bool) {
		for ctx.Err() == nil {
			latest := l.latest.Load()
			if !latest.At.IsZero() && !yield(latest.View) {
				return
			}
			select {
			case <-latest.replaced:
			case <-time.After(l.config.Timing().Probe()):
			case <-ctx.Done():
			}
		}
	}
}

// publish hands the view to the peers and the agent's other work, and wakes them if it matters.
func (l *Loop) publish(ctx context.Context, view decide.View, answers peer.Answers, step decide.Step) {
	own := report.NodeStatus{Report: view.Report, Busy: view.Busy, Why: step.Why, Stuck: step.Stuck}
	if step.Routine {
		own.Why = "catching up with a change in the cluster"
	} else if own.Why == "" && l.Server.Floored() {
		own.Why = "waiting for the primary to lower a limit first"
	}
	statuses := report.NodeStatuses{view.Name: own}
	for name := range view.Peers {
		statuses[name] = answers.Statuses[name].Value
	}
	close(l.latest.Swap(&Snapshot{time.Now(), view, statuses, make(chan struct{})}).replaced)

	if facts := fmt.Sprint(view.Gist(), view.Busy, view.Routes); facts != l.lastFacts {
		l.lastFacts = facts
		l.Pace.Hurry()
		l.Peers.Wake(ctx)
	} else if view.Suspect {
		l.Pace.Sustain()
	}
	if step.Why != l.lastWhy && step.Why != "" && view.Busy == "" {
		logStep(step)
	}
	l.lastWhy = step.Why
}

// journalDebug makes journald give a line the priority "debug".
const journalDebug = "<7>"

func logStep(step decide.Step) {
	if step.Routine {
		log.Print(journalDebug, describe(step))
	} else {
		log.Print(describe(step))
	}
}

func describe(step decide.Step) string {
	if step.Do == "" {
		return step.Why
	}
	return fmt.Sprintf("%s: %s", step.Do, step.Why)
}
