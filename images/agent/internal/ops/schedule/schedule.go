// Package schedule starts the jobs that are due. It goes by what the nodes tell each other, so a job follows
// a failover, and one whose time was missed runs late.
package schedule

import (
	"slices"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/model/job"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
)

// View is what a node knows.
type View struct {
	decide.View
	Statuses report.NodeStatuses
	// Repository is the identity of the one that the cluster backs up to.
	Repository string
	// Began is when the agent started, which stands in for the last run of a job that has had none.
	Began, Now time.Time
	// Doubted is when a primary was last replaced while it could not archive. Its successor may lack that WAL.
	Doubted time.Time
	// WitnessDown is set once that has been silent for longer than a reboot explains.
	WitnessDown bool
}

// Due returns the jobs that this node should start.
func Due(v View) (due []job.Name) {
	add := func(name job.Name, wanted bool) {
		if wanted {
			due = append(due, name)
		}
	}
	backups := v.Spec.Backup
	backupIsDue := func() bool { return backups.Enabled && (v.came(job.Backup, backups.Schedule) || v.backupIsWanting()) }
	switch primary := v.State.Record.Primary; {
	case !v.settled():
	case v.Name == v.Spec.Witness():
		add(job.Backup, !v.Statuses[primary].StandingIn && backupIsDue())
		add(job.Verify, v.Spec.DataChecksums && v.verifyIsDue())
	case v.Name == primary:
		add(job.Backup, v.WitnessDown && backups.S3 != nil && backupIsDue())
	case v.Name == v.firstStandby():
		add(job.Drill, backups.Enabled && v.drillIsDue() && v.Statuses.Catalog().Start != "")
		add(job.Dump, v.came(job.Dump, v.Spec.Maintenance.DumpSchedule))
	}
	return due
}

// settled reports whether the primary serves, with the spec that this node has.
func (v View) settled() bool {
	primary := v.Statuses[v.State.Record.Primary]
	return primary.Server.Writable() && primary.State.Admit && primary.Digest == v.Digest && v.State.Record.SwitchoverTo == "" &&
		!slices.Contains(primary.Server.PendingRestart, "archive_mode")
}

func (v View) came(name job.Name, schedule spec.Schedule) bool {
	since := v.Began
	if last, ran := v.Statuses.Jobs()[name]; ran {
		since = last.Started
	}
	return schedule.Came(since, v.Now)
}

// drillIsDue does not leave a failure standing for a week, when a later backup may have put it right.
func (v View) drillIsDue() bool {
	jobs, schedule := v.Statuses.Jobs(), v.Spec.Backup.DrillSchedule
	drill, backup := jobs[job.Drill], jobs[job.Backup]
	return v.came(job.Drill, schedule) || schedule != "" && drill.Failed && !backup.Failed && backup.Started.After(drill.Ended())
}

// verifyIsDue waits for a node that is down or being cloned: it could not be checked, and the alert
// would stand until the next run. The wait has an end, so that the other nodes are still checked.
func (v View) verifyIsDue() bool {
	const longestWait = 6 * time.Hour
	for _, name := range v.Spec.CoreNodes() {
		if node := v.Statuses[name]; node.Server.Phase != report.Running || node.State.Rebuilding {
			v.Now = v.Now.Add(-longestWait)
			break
		}
	}
	return v.came(job.Verify, v.Spec.Maintenance.VerifySchedule)
}

// backupIsWanting reports whether the repository cannot restore the present, or might not.
func (v View) backupIsWanting() bool {
	const retryAfter = 10 * time.Minute
	last, primary := v.Statuses.Jobs()[job.Backup], v.Statuses[v.State.Record.Primary]
	_, gap := v.Statuses.Gap()
	gapCanClose := (gap || v.Doubted.After(last.Started)) && primary.Archive.Error == ""
	switch catalog := v.Statuses.Catalog(); {
	case catalog.Repository != v.Repository, v.Name == v.Spec.Witness() && v.Statuses[v.Name].Catalog.Repository != v.Repository:
		return true
	case catalog.Start == "" || gapCanClose:
		return !last.Failed || v.Now.Sub(last.Ended()) > time.Minute
	case last.Failed && !catalog.Damaged || primary.Stalled:
		// A backup also makes the stanza anew, on a disk that was replaced. A new spec, with which the
		// agent begins again, may have a retention that frees space.
		return v.Now.Sub(last.Ended()) > retryAfter || last.Started.Before(v.Began)
	default:
		return false
	}
}

func (v View) firstStandby() string {
	for _, name := range v.Spec.DataNodes() {
		if v.Statuses[name].Server.Streaming {
			return name
		}
	}
	return ""
}
