// Package jobs runs a job, on this node or another, and keeps how it went.
package jobs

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
	"pgkeel/agent/internal/model/job"
)

// Run does the work unless this node is at it already, prints its summary, and keeps the outcome.
func Run(ctx context.Context, name job.Name, work func(context.Context) (summary string, err error)) error {
	release, err := Lock(string(name))
	if err != nil {
		return err
	}
	defer release()

	last, _ := Last(name) // a damaged file is about to be replaced
	outcome := job.Outcome{Started: time.Now().UTC(), Succeeded: last.Succeeded}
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
	return errors.Join(err, disk.EnsureDir(paths.Jobs), disk.Save(file(name), outcome))
}

// Last returns this node's last run of the job, or the zero value.
func Last(name job.Name) (job.Outcome, error) { return disk.Salvage[job.Outcome](file(name)) }

func file(name job.Name) string { return filepath.Join(paths.Jobs, string(name)+".json") }

// Lock keeps two runs of the same work on this node apart. It ends with the process at the latest.
func Lock(work string) (release func(), err error) {
	path := filepath.Join(paths.Run, work+".lock")
	if _, err := disk.ReadFile(path); errors.Is(err, disk.ErrDamaged) {
		if err := disk.SetAside(path, err); err != nil {
			return nil, err
		}
	}
	lock, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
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
