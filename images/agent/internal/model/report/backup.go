package report

import (
	"time"

	"pgkeel/agent/internal/model/job"
)

// BackupStatus is how archiving and the jobs have gone on a node.
type BackupStatus struct {
	Jobs    map[job.Name]job.Outcome `json:"jobs,omitempty"`
	Catalog Catalog                  `json:"catalog,omitzero"`
	Archive Archive                  `json:"archive,omitzero"`
	// Stalled is set once archiving has failed for longer than a reboot of the witness explains.
	Stalled bool `json:"stalled,omitempty"`
	// StandingIn is set while the primary takes a backup in place of the witness.
	StandingIn bool `json:"standing_in,omitempty"`
}

// Catalog is what a node that takes backups knows of the repository without asking it.
type Catalog struct {
	// Repository is the Identity of the one that was last seen to work.
	Repository string `json:"repository"`
	// Start is the first WAL segment of its newest backup, if it has one.
	Start string `json:"start,omitempty"`
	// Damaged is set if that backup holds damaged pages, as the next would.
	Damaged bool `json:"damaged,omitempty"`
	// Noted is when the node looked.
	Noted time.Time `json:"noted,omitzero"`
}

// Archive is how archiving has gone on a node.
type Archive struct {
	// Through is the last segment that the node is done with as primary. Names sort in the archiver's order.
	Through string `json:"through,omitempty"`
	// Dropped is the last segment that was given up, and Repository the Identity of the one that lacks it.
	Dropped    string `json:"dropped,omitempty"`
	Repository string `json:"repository,omitempty"`
	// Error is that of the last try, and Since when the tries began to fail.
	Error string    `json:"error,omitempty"`
	Since time.Time `json:"since,omitzero"`
}

// Jobs returns the latest run of each job, on whichever node that was.
func (s NodeStatuses) Jobs() map[job.Name]job.Outcome {
	jobs := map[job.Name]job.Outcome{}
	for _, status := range s {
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

// Catalog is the latest that any node has.
func (s NodeStatuses) Catalog() (latest Catalog) {
	for _, status := range s {
		if status.Catalog.Repository != "" && !status.Catalog.Noted.Before(latest.Noted) {
			latest = status.Catalog
		}
	}
	return latest
}

// Gap names a segment that the newest backup needs to reach the present, and that was never archived.
func (s NodeStatuses) Gap() (segment string, open bool) {
	catalog := s.Catalog()
	for _, status := range s {
		if archive := status.Archive; archive.Repository == catalog.Repository && archive.Dropped >= catalog.Start {
			segment = max(segment, archive.Dropped)
		}
	}
	return segment, segment != ""
}
