package decide

import (
	"slices"
	"strings"
	"time"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/model/wal"
)

// View is all that a decision rests on. It holds no time: the Watch has run the timers.
type View struct {
	Spec spec.Spec
	Name string
	// Report is this node's own.
	report.Report
	// Peers are the other nodes that have answered lately.
	Peers map[string]report.Report
	// WitnessRecord is the witness's row. It means nothing unless WitnessAnswers.
	WitnessRecord  record.Record
	WitnessAnswers bool
	// Informed is set once the witness and every data node have been asked since the agent started.
	Informed bool
	// Suspect is set shortly before the primary, or a standby of this one, counts as lost.
	Suspect bool
	// Detection is the profile's detection time, or longer after false alarms. No rule reads it.
	Detection time.Duration
	// Busy is the slow action that is still running. Only a Barrier lets other steps go on.
	Busy action.Name

	// Unrecoverable is set on a server that has died in start after start, unless a clone has failed to cure that.
	Unrecoverable bool
	// FetchFailed is set once the archive has not supplied the WAL that this standby lacks.
	FetchFailed bool

	// StoppedCleanly is set on a primary that this agent has seen run and then shut down, so that its WAL is whole.
	StoppedCleanly bool
	// AskedLongEnough is set once a primary has been Asking for the grace period.
	AskedLongEnough bool
	// CatchUpTo is a position that the primary had reached after this standby's server started, or zero.
	CatchUpTo wal.Position
	// ReplayKeepsBreaking is set on a standby whose replay has broken at the same place after a restart.
	ReplayKeepsBreaking bool
	// SlowToOpen is set when a starting standby's WAL is due for a look, and CannotOpen once that stays too short for its pages.
	SlowToOpen, CannotOpen bool
	// Committing is set on a primary whose own disk has just taken a commit.
	Committing bool
	// Links are those to the peers, by name.
	Links map[string]Link

	// LostStandbys are the standbys that have not kept up with this primary for too long, or
	// that could not take over while another could.
	LostStandbys []string
	// SyncCandidates are the standbys that this primary could require without a long stall.
	SyncCandidates []string
	// AdmitLSN is the end of the WAL as it was when this primary last had clients shut out.
	AdmitLSN wal.LSN
	// BarrierLSN is the result of the Barrier action for the standbys now required, or zero.
	BarrierLSN wal.LSN

	// DrainOverdue and SwitchoverOverdue say that a switchover has run out of time.
	DrainOverdue, SwitchoverOverdue bool
	// ReadsEnded is set on a read replica that is Leaving, once it has waited long enough for its clients.
	ReadsEnded bool
	// InBackoff is set for a while after one was called off.
	InBackoff bool

	// Routes say where this node's poolers send clients.
	Routes Routes
}

func (v View) record() record.Record { return v.State.Record }

// upToDate reports whether the node's record is the one to build on.
func (v View) upToDate() bool {
	return v.WitnessAnswers && v.WitnessRecord.Exists() && v.WitnessRecord.Equal(v.record()) && v.WitnessRecord.Incarnation == v.State.Incarnation
}

// ReportOf returns the report of any node that has answered lately, this one included.
func (v View) ReportOf(name string) (report.Report, bool) {
	if name == v.Name {
		return v.Report, true
	}
	node, ok := v.Peers[name]
	return node, ok
}

func (v View) answers(name string) bool {
	_, ok := v.ReportOf(name)
	return ok
}

// primary returns the recorded primary's report, if it knows of its role.
func (v View) primary() (report.Report, bool) {
	node, ok := v.ReportOf(v.record().Primary)
	return node, ok && v.sameEpoch(node)
}

func (v View) sameEpoch(node report.Report) bool {
	theirs, ours := node.State.Record, v.record()
	return theirs.Epoch == ours.Epoch && theirs.Primary == ours.Primary
}

// Paused reports whether pgkeel or repmgr was told to hold automatic failover.
func (v View) Paused() bool {
	return v.record().Paused || slices.ContainsFunc(v.Spec.CoreNodes(), func(name string) bool {
		node, _ := v.ReportOf(name)
		return node.Server.RepmgrPaused
	})
}

// inForce reports whether the running server uses the settings that the state asks for.
func (v View) inForce() bool {
	return v.Server.Upstream == v.State.Upstream && slices.Equal(v.Server.Required, v.State.Required)
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func without(names []string, drop ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(drop, name) })
}

func subset(names, of []string) bool { return len(without(names, of...)) == 0 }

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	default:
		return 1
	}
}

func list(names []string) string { return strings.Join(names, " and ") }
