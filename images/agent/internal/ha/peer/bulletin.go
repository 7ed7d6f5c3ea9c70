// Package peer lets the agents read each other's reports, over mutual TLS.
package peer

import (
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/ops/backup"
	"pgkeel/agent/internal/ops/job"
)

// NodeStatus is an agent's report, with what operators want to know besides.
type NodeStatus struct {
	decide.Report
	BackupStatus
	Busy decide.Action `json:"busy,omitempty"`
	// Progress says how far a restore has come.
	Progress string `json:"progress,omitempty"`
	// Why and Stuck are those of the agent's latest step.
	Why   string `json:"why,omitempty"`
	Stuck bool   `json:"stuck,omitempty"`
	// Faults are the pieces of work that keep failing, in sentences.
	Faults []string `json:"faults,omitempty"`
	// Warnings do not make the node unhealthy.
	Warnings []string `json:"warnings,omitempty"`
	// Pending are the chores that are not done yet.
	Pending []string `json:"pending,omitempty"`
}

// BackupStatus is how the work that keeps the data has gone on a node.
type BackupStatus struct {
	Jobs    map[job.Name]job.Outcome `json:"jobs,omitempty"`
	Catalog backup.Catalog           `json:"catalog,omitzero"`
	Archive backup.Archive           `json:"archive,omitzero"`
	// Stalled is set once archiving has failed for longer than a reboot of the witness explains.
	Stalled bool `json:"stalled,omitempty"`
}

// NodeStatuses are those of the nodes that answer, by name.
type NodeStatuses map[string]NodeStatus

// Jobs returns the latest run of each job, on whichever node that was.
func (b NodeStatuses) Jobs() map[job.Name]job.Outcome {
	jobs := map[job.Name]job.Outcome{}
	for _, status := range b {
		for name, outcome := range status.Jobs {
			latest := jobs[name]
			succeeded := later(latest.Succeeded, outcome.Succeeded)
			if outcome.Started.After(latest.Started) {
				latest = outcome
			}
			latest.Succeeded = succeeded
			jobs[name] = latest
		}
	}
	return jobs
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Catalog is the witness's, since no other node has one.
func (b NodeStatuses) Catalog() backup.Catalog {
	for _, status := range b {
		if status.Catalog.Repository != "" {
			return status.Catalog
		}
	}
	return backup.Catalog{}
}

// Gap names a segment that the newest backup needs to reach the present, and that was never archived.
func (b NodeStatuses) Gap() (segment string, open bool) {
	catalog := b.Catalog()
	for _, status := range b {
		if archive := status.Archive; archive.Repository == catalog.Repository && archive.Dropped >= catalog.Start {
			segment = max(segment, archive.Dropped)
		}
	}
	return segment, segment != ""
}
