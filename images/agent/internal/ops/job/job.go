// Package job runs the long work that an operator or a schedule asks for, and keeps how it went.
package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
)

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

// Run does the work unless this node is at it already, prints its summary, and keeps the outcome.
func Run(ctx context.Context, name Name, work func(context.Context) (summary string, err error)) error {
	release, err := Lock(string(name))
	if err != nil {
		return err
	}
	defer release()

	last, _ := Last(name) // a damaged file is about to be replaced
	outcome := Outcome{Started: time.Now().UTC(), Succeeded: last.Succeeded}
	outcome.Summary, err = work(ctx)
	outcome.Seconds = time.Since(outcome.Started).Round(time.Millisecond).Seconds()
	switch {
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("the %s was interrupted", name) // which says nothing of the data
	case err != nil:
		outcome.Failed, outcome.Summary = true, strings.Join(strings.Fields(err.Error()), " ")
	default:
		outcome.Succeeded = outcome.Ended()
		fmt.Println(outcome.Summary)
	}
	return errors.Join(err, os.MkdirAll(paths.Jobs, 0o700), disk.Save(file(name), outcome))
}

// Last returns this node's last run of the job, or the zero value.
func Last(name Name) (Outcome, error) { return disk.Load[Outcome](file(name)) }

func file(name Name) string { return filepath.Join(paths.Jobs, string(name)+".json") }

// Lock keeps two runs of the same work on this node apart. It ends with the process at the latest.
func Lock(work string) (release func(), err error) {
	lock, err := os.OpenFile(filepath.Join(paths.Run, work+".lock"), os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	release = func() { _ = lock.Close() } // nothing was written
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		release()
		return nil, fmt.Errorf("a %s is already running on this node; `journalctl -fu pgkeel-job@%[1]s` shows a scheduled one", work)
	}
	return release, nil
}
