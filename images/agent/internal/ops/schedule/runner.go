package schedule

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/host/pace"
	"pgkeel/agent/internal/host/systemd"
	"pgkeel/agent/internal/model/job"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/observe/problems"
	"pgkeel/agent/internal/ops/backup"
	"pgkeel/agent/internal/ops/jobs"
	"pgkeel/agent/internal/service/postgres"
)

const opening = "open the backup repository"

// Runner starts the jobs that are due on this node, and keeps track of how they and archiving have gone.
type Runner struct {
	config   spec.Config
	problems *problems.Tracker
	status   atomic.Pointer[report.BackupStatus]
}

// NewRunner returns one that starts nothing until it is run.
func NewRunner(c spec.Config, tracker *problems.Tracker) *Runner {
	r := &Runner{config: c, problems: tracker}
	r.status.Store(new(r.readStatus()))
	if c.IsWitness() && c.Backup.Enabled {
		tracker.Note(opening, problems.ErrNotYet)
	}
	return r
}

// BackupStatus never waits for the disk.
func (r *Runner) BackupStatus() report.BackupStatus { return *r.status.Load() }

// Run asks cluster what the node knows, once a second.
func (r *Runner) Run(ctx context.Context, cluster func() (decide.View, report.NodeStatuses)) {
	// A job that is under way is due until it ends.
	const every, again = time.Second, 10 * time.Second
	began, started := time.Now(), map[job.Name]time.Time{}
	if release, err := jobs.Lock(string(job.Drill)); err == nil {
		r.problems.Note("remove what a drill has left", os.RemoveAll(backup.DrillSpace))
		release()
	}

	if !r.config.Backup.Enabled {
		r.problems.Note("clear the backup catalog", backup.ForgetCatalog())
	}

	// failing is the epoch of a primary that could not archive when it was last heard.
	var failing uint64
	var doubted time.Time
	witness := witnessWatch{heard: began}
	for range pace.Every(ctx, every) {
		own := r.readStatus()
		if !r.config.IsWitness() && !started[job.Backup].IsZero() {
			own.StandingIn, _ = unit(job.Backup).Up(ctx) // pgBackRest's lock still keeps two backups apart
		}
		r.status.Store(&own)
		r.problems.Note("suspend archive_timeout", postgres.SuspendArchiveTimeout(own.Stalled))
		view, statuses := cluster()
		if !view.Informed {
			continue
		}
		rec := view.State.Record
		repository := backup.Own(r.config, rec.SystemID, rec.Forced).Identity()
		if r.config.IsWitness() && r.config.Backup.Enabled {
			r.problems.Note(opening, opened(own, repository, began))
		} else if primary, answers := statuses[rec.Primary]; answers && !r.config.IsWitness() {
			r.problems.Note("release archived WAL", backup.Follow(primary.Archive))
		}

		if failing != 0 && failing != rec.Epoch {
			failing, doubted = 0, time.Now()
		} else if primary, answers := statuses[rec.Primary]; answers {
			if failing = 0; primary.Stalled {
				failing = rec.Epoch
			}
		}

		witnessDown := witness.update(r.config, statuses)
		r.warnIfUnencrypted(r.config.IsWitness() || witnessDown && rec.Primary == r.config.Self)
		due := Due(View{View: view, Statuses: statuses, Repository: repository, Began: began, Now: time.Now(), Doubted: doubted, WitnessDown: witnessDown})
		for _, name := range slices.DeleteFunc(due, func(name job.Name) bool { return time.Since(started[name]) < again }) {
			started[name] = time.Now()
			r.problems.Note("start the "+string(name), unit(name).Start(ctx))
		}
	}
}

func unit(name job.Name) systemd.Unit { return systemd.Unit("pgkeel-job@" + string(name) + ".service") }

// warnIfUnencrypted is left to one node, so that the status says it once.
func (r *Runner) warnIfUnencrypted(speaks bool) {
	var warnings []string
	if speaks && r.config.Backup.Enabled && r.config.Secrets.Given.Backup.Passphrase == "" {
		warnings = append(warnings, "The backups are not encrypted: whoever can read the repository can read all data. Set backup.passphrase.")
	}
	r.problems.Warn("backups", warnings...)
}

// readStatus takes a damaged file for a missing one: the next run replaces it.
func (r *Runner) readStatus() (s report.BackupStatus) {
	s.Jobs = map[job.Name]job.Outcome{}
	for _, name := range job.Names {
		if outcome, _ := jobs.Last(name); !outcome.Started.IsZero() {
			s.Jobs[name] = outcome
		}
	}
	s.Catalog, _ = backup.LoadCatalog()
	s.Archive, _ = backup.LoadArchive()
	s.Stalled = s.Archive.Error != "" && time.Since(s.Archive.Since) > reboot(r.config)
	return s
}

// opened holds an apply until a new repository has been seen to work, and fails it if it does not.
func opened(s report.BackupStatus, repository string, since time.Time) error {
	switch last := s.Jobs[job.Backup]; {
	case s.Catalog.Repository == repository:
		return nil
	case last.Failed && last.Started.After(since):
		return errors.New(last.Summary)
	default:
		return problems.ErrNotYet
	}
}
