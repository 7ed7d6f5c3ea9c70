package daemon

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"pgkeel/agent/internal/host/systemd"
	"pgkeel/agent/internal/model/job"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/ops/backup"
	"pgkeel/agent/internal/ops/jobs"
	"pgkeel/agent/internal/ops/schedule"
)

const opening = "open the backup repository"

// runJobs starts the jobs that are due on this node, and tells the peers how they and archiving have gone.
func (a *agent) runJobs(ctx context.Context) {
	// A job that is under way is due until it ends.
	const every, again = time.Second, 10 * time.Second
	began, started := time.Now(), map[job.Name]time.Time{}
	if release, err := jobs.Lock(string(job.Drill)); err == nil {
		a.faults.note("remove what a drill has left", os.RemoveAll(backup.DrillSpace))
		release()
	}

	if !a.config.Backup.Enabled {
		a.faults.note("forget the backups", backup.ForgetCatalog())
	}

	// failing is the epoch of a primary that could not archive when it was last heard.
	var failing uint64
	var doubted time.Time
	for ; ctx.Err() == nil; time.Sleep(every) {
		keeping := a.readKeeping()
		a.keeping.Store(&keeping)
		latest := a.latest.Load()
		if latest == nil || !latest.view.Informed {
			continue
		}
		view, statuses := latest.view, a.bulletins(latest)
		rec := view.State.Record
		repository := backup.Own(a.config, rec.SystemID, rec.Forced).Identity()
		if a.config.IsWitness() && a.config.Backup.Enabled {
			a.faults.note(opening, opened(keeping, repository, began))
		} else if primary, answers := statuses[rec.Primary]; answers && !a.config.IsWitness() {
			a.faults.note("release archived WAL", backup.Follow(primary.Archive))
		}

		if failing != 0 && failing != rec.Epoch {
			failing, doubted = 0, time.Now()
		} else if primary, answers := statuses[rec.Primary]; answers {
			if failing = 0; primary.Stalled {
				failing = rec.Epoch
			}
		}

		due := schedule.Due(schedule.View{View: view, Statuses: statuses, Repository: repository, Began: began, Now: time.Now(), Doubted: doubted})
		for _, name := range slices.DeleteFunc(due, func(name job.Name) bool { return time.Since(started[name]) < again }) {
			started[name] = time.Now()
			a.faults.note("start the "+string(name), systemd.Unit("pgkeel-job@"+string(name)+".service").Start(ctx))
		}
	}
}

// readKeeping takes a damaged file for a missing one: the next run replaces it.
func (a *agent) readKeeping() (k report.BackupStatus) {
	k.Jobs = map[job.Name]job.Outcome{}
	for _, name := range job.Names {
		if outcome, _ := jobs.Last(name); !outcome.Started.IsZero() {
			k.Jobs[name] = outcome
		}
	}
	k.Catalog, _ = backup.LoadCatalog()
	k.Archive, _ = backup.LoadArchive()
	k.Stalled = k.Archive.Error != "" && time.Since(k.Archive.Since) > 5*a.config.Timing().Detection
	return k
}

// opened holds an apply until a new repository has been seen to work, and fails it if it does not.
func opened(k report.BackupStatus, repository string, since time.Time) error {
	switch last := k.Jobs[job.Backup]; {
	case k.Catalog.Repository == repository:
		return nil
	case last.Failed && last.Started.After(since):
		return errors.New(last.Summary)
	default:
		return errNotYet
	}
}
