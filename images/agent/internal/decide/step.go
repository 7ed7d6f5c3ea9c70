package decide

import (
	"fmt"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
)

// Step is what to do now. Its parts are carried out in this order, and a failure ends it.
type Step struct {
	// Commit replaces the witness's record by compare-and-set.
	Commit *record.Record
	// Seed is written to a blank witness.
	Seed *record.Record
	// Store replaces the node's state. A running server reloads the settings that follow from it.
	Store *report.State
	Do    action.Name

	// Why explains the step or, if it has no part, what the node waits for. It is empty at rest.
	Why string
	// Stuck is set on a wait that only a human or the return of a lost node ends.
	Stuck bool
	// Routine is set on bookkeeping that tells an operator nothing.
	Routine bool
}

// Waits reports whether the step does nothing.
func (s Step) Waits() bool { return s.Commit == nil && s.Seed == nil && s.Store == nil && s.Do == "" }

// Next returns the node's next step.
func Next(v View) Step {
	if v.Name == v.Spec.Witness() {
		return v.asWitness()
	}
	if step, ok := v.adopt(); ok {
		return step
	}
	switch rec, server := v.record(), v.Server; {
	case v.Busy != "" && v.Busy != action.Barrier:
		return wait("%s is under way", v.Busy)
	case server.Unreadable != "" && !server.Damaged:
		return stuck("%s", server.Unreadable)
	case !rec.Exists():
		return wait("waiting for the witness's record")
	case server.Damaged && server.Phase != report.Stopped:
		return do(action.Halt, "%s", server.Unreadable)
	case v.StalledAt == report.Login:
		return do(action.Halt, "PostgreSQL has stopped taking logins")
	case server.SystemID != "" && rec.SystemID != "" && server.SystemID != rec.SystemID:
		return stuck("the data disk holds another cluster (system identifier %s, not %s): move its data away", server.SystemID, rec.SystemID)
	case rec.Primary == v.Name:
		return v.asPrimary()
	default:
		return v.asStandby()
	}
}

func wait(why string, args ...any) Step { return Step{Why: fmt.Sprintf(why, args...)} }

func stuck(why string, args ...any) Step { return Step{Why: fmt.Sprintf(why, args...), Stuck: true} }

func do(work action.Name, why string, args ...any) Step {
	return Step{Do: work, Why: fmt.Sprintf(why, args...)}
}

func store(state report.State, why string, args ...any) Step {
	return Step{Store: &state, Why: fmt.Sprintf(why, args...)}
}

func (s Step) then(work action.Name) Step {
	s.Do = work
	return s
}

// routine leaves a step that has turned into a wait as it is.
func (s Step) routine() Step {
	s.Routine = !s.Waits()
	return s
}

// commit writes the record and, only if that succeeds, stores the state along with it.
func (v View) commit(next record.Record, state report.State, why string, args ...any) Step {
	if next.Primary == v.Name && v.Server.Writable() {
		next.Reached = v.Server.Position()
	}
	state.Record = next
	step := store(state, why, args...)
	if !v.upToDate() {
		return Step{Why: "waiting for the witness before this step: " + step.Why, Stuck: !v.WitnessAnswers}
	}
	step.Commit = &next
	return step
}
