// Package alert names the conditions that the person on call is told of, for as long as they last.
package alert

import "pgkeel/agent/internal/model/job"

// Alert is one such condition. Its JSON is public.
type Alert struct {
	Name Name `json:"name"`
	// Summary is whole sentences, and names the node. Action says what to do.
	Summary string `json:"summary"`
	Action  string `json:"action"`
	// Unhealthy also lists the summary among the status's problems.
	Unhealthy bool `json:"unhealthy,omitempty"`
	// Node is the one whose agent has raised it, if any. The status fills it in.
	Node string `json:"node,omitempty"`
}

// Name is also the kind of the event that tells of an alert, and a label of the metric pgkeel_alert.
type Name string

// A new name also goes into Names, a rule in monitoring/alerts.yml, the runbook and the events in docs/operations.md.
const (
	ArchivingFailed Name = "archiving_failed"
	ArchiveGap      Name = "archive_gap"
	NotWritable     Name = "not_writable"
	CopyKept        Name = "copy_kept"
	BehindSource    Name = "behind_source"

	ClientsWaiting       Name = "clients_waiting"
	ConnectionsExhausted Name = "connections_exhausted"
	LoginsFailing        Name = "logins_failing"
	SlotInactive         Name = "slot_inactive"
	SlotAtRisk           Name = "slot_at_risk"
	SlotLost             Name = "slot_lost"
	ExtensionMissing     Name = "extension_missing"
	DaemonDown           Name = "daemon_down"

	ImportStalled  Name = "import_stalled"
	ImportHoldsWAL Name = "import_holds_wal"
)

// Failed names the alert of a job whose last run has failed.
func Failed(name job.Name) Name { return Name(name) + "_failed" }

// Names lists all that there are.
func Names() []Name {
	names := []Name{
		ArchivingFailed,
		ArchiveGap,
		NotWritable,
		ClientsWaiting,
		ConnectionsExhausted,
		LoginsFailing,
		SlotInactive,
		SlotAtRisk,
		SlotLost,
		ExtensionMissing,
		DaemonDown,
		CopyKept,
		ImportStalled,
		ImportHoldsWAL,
		BehindSource,
	}
	for _, name := range job.Names {
		names = append(names, Failed(name))
	}
	return names
}
