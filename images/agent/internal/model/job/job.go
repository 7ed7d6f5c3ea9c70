// Package job names the long work that an operator or a schedule asks for.
package job

import "time"

// Name is also the pgkeel command that runs the job.
type Name string

// The jobs.
const (
	Backup Name = "backup"
	Drill  Name = "drill"
	Dump   Name = "dump"
	Verify Name = "verify"
)

// Names lists them all.
var Names = []Name{Backup, Drill, Dump, Verify}

// Outcome is a run that has ended. Its JSON is part of `pgkeel status --json`.
type Outcome struct {
	Started time.Time `json:"started"`
	Seconds float64   `json:"seconds"`
	// Summary says what the run did, or why it failed.
	Summary string `json:"summary"`
	Failed  bool   `json:"failed"`
	// Succeeded is when the last good run on that node ended.
	Succeeded time.Time `json:"succeeded,omitzero"`
}

// Ended is when the run was over.
func (o Outcome) Ended() time.Time {
	return o.Started.Add(time.Duration(o.Seconds * float64(time.Second)))
}
