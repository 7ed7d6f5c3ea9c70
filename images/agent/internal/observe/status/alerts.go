package status

import (
	"fmt"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/model/job"
	"pgkeel/agent/internal/model/report"
)

// Alert says that the data is less safe than it should be. Its JSON is public.
type Alert struct {
	// Name is also the kind of the event that tells of it.
	Name    string `json:"name"`
	Summary string `json:"summary"`
	Action  string `json:"action"`
}

// ArchivingFailed is the one alert that makes the cluster unhealthy: it is the present that is not kept.
const ArchivingFailed = "archiving_failed"

const archiveGap = "archive_gap"

func failed(name job.Name) string { return string(name) + "_failed" }

// AlertNames lists all that there are.
func AlertNames() []string {
	names := []string{ArchivingFailed, archiveGap}
	for _, name := range job.Names {
		names = append(names, failed(name))
	}
	return names
}

// Alerts lists those that stand.
func Alerts(v decide.View, statuses report.NodeStatuses) []Alert {
	alerts := []Alert{}
	backups, name := v.Spec.Backup.Enabled, v.State.Record.Primary
	if primary := statuses[name]; backups && primary.Stalled {
		alerts = append(alerts, Alert{
			ArchivingFailed, fmt.Sprintf("%s cannot archive its WAL. %s", name, primary.Archive.Error),
			"Bring the repository back. WAL waits until it takes a quarter of the data disk, and is dropped from then on.",
		})
	}
	if segment, open := statuses.Gap(); backups && open {
		alerts = append(alerts, Alert{
			archiveGap, fmt.Sprintf("WAL up to %s was dropped to spare the disk, so the newest backup does not reach the present.", segment),
			"A backup starts by itself once the repository works.",
		})
	}
	jobs := statuses.Jobs()
	for _, name := range job.Names {
		if last := jobs[name]; last.Failed && (backups || name != job.Backup && name != job.Drill) {
			alerts = append(alerts, Alert{
				failed(name), fmt.Sprintf("The last %s failed. %s", name, last.Summary),
				fmt.Sprintf("Fix the cause, and run `pgkeel %s`.", name),
			})
		}
	}
	return alerts
}

// Obstacles lists what the cluster cannot get past by itself.
func Obstacles(v decide.View, statuses report.NodeStatuses) (found []string) {
	for _, name := range v.Spec.Names() {
		if reported := statuses[name]; reported.Stuck {
			found = append(found, name+": "+reported.Why+".")
		}
		for _, fault := range statuses[name].Faults {
			found = append(found, name+": "+fault+".")
		}
	}
	if primary := v.State.Record.Primary; len(found) == 0 && v.PrimaryLiveness == report.Lost && primary != "" {
		found = append(found, "The primary, "+primary+", is lost and no standby has taken over: bring it back.")
	}
	return found
}
