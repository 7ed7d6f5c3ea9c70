package decide

import (
	"fmt"

	"pgkeel/agent/internal/model/record"
)

// Step is what to do now. Its parts are carried out in this order, and a failure ends it.
type Step struct {
	// Commit replaces the witness's record by compare-and-set.
	Commit *record.Record
	// Seed is written to a blank witness.
	Seed *record.Record
	// Store replaces the node's state. A running server reloads the settings that follow from it.
	Store *State
	Do    Action

	// Why explains the step or, if it has no part, what the node waits for. It is empty at rest.
	Why string
	// Stuck is set on a wait that only a human or the return of a lost node ends.
	Stuck bool
}

// Action is work on the node's own PostgreSQL.
type Action string

// The actions.
const (
	Initialize Action = "initialize"
	Start      Action = "start"
	// Stop shuts down cleanly, and Halt at once.
	Stop   Action = "stop"
	Halt   Action = "halt"
	Reload Action = "reload"
	// Promote ends recovery.
	Promote Action = "promote"
	// Barrier notes a position after which every commit has waited for a required standby.
	Barrier Action = "mark"
	// TerminateSessions ends the sessions of clients.
	TerminateSessions Action = "dismiss"
	Rewind            Action = "rewind"
	Clone             Action = "clone"
	// Checksum turns a stopped server's data checksums on or off, as the spec has it.
	Checksum Action = "checksum"
	// RepairPages puts clean pages in the place of a stopped server's damaged ones.
	RepairPages Action = "mend"
	// Reinitialize replaces the stopped witness's database with a blank one.
	Reinitialize Action = "renew"
	// BeginSeeding blanks the witness and picks a new incarnation.
	BeginSeeding Action = "begin seeding"
)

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
	case v.Busy != "" && v.Busy != Barrier:
		return wait("%s is under way", v.Busy)
	case server.Unreadable != "":
		return stuck("%s", server.Unreadable)
	case !rec.Exists():
		return wait("waiting for the witness's record")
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

func do(work Action, why string, args ...any) Step {
	return Step{Do: work, Why: fmt.Sprintf(why, args...)}
}

func store(state State, why string, args ...any) Step {
	return Step{Store: &state, Why: fmt.Sprintf(why, args...)}
}

func (s Step) then(work Action) Step {
	s.Do = work
	return s
}

// commit writes the record and, only if that succeeds, stores the state along with it.
func (v View) commit(next record.Record, state State, why string, args ...any) Step {
	state.Record = next
	step := store(state, why, args...)
	if !v.upToDate() {
		return Step{Why: "waiting for the witness before this step: " + step.Why, Stuck: !v.WitnessAnswers}
	}
	step.Commit = &next
	return step
}
