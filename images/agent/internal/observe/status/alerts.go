package status

import (
	"fmt"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/model/alert"
	"pgkeel/agent/internal/model/job"
	"pgkeel/agent/internal/model/report"
)

// alerts lists those that stand: the ones that follow from the rest of the status, and the ones that nodes have raised.
func alerts(v decide.View, statuses report.NodeStatuses, s Status) []alert.Alert {
	all := []alert.Alert{}
	if s.StateOf(s.Primary) == Serving && !s.Writable {
		all = append(all, alert.Alert{
			Name: alert.NotWritable, Unhealthy: true,
			Summary: s.Primary + " takes clients, but their commits do not complete.",
			Action:  "Look for a synchronous standby that is down or held up by a query, and at the primary's disk.",
		})
	}
	all = append(all, backupAlerts(v, statuses)...)
	for _, name := range v.Spec.Names() {
		for _, raised := range statuses[name].Alerts {
			raised.Node = name
			all = append(all, raised)
		}
	}
	return all
}

func backupAlerts(v decide.View, statuses report.NodeStatuses) (alerts []alert.Alert) {
	backups, name := v.Spec.Backup.Enabled, v.State.Record.Primary
	if primary := statuses[name]; backups && primary.Stalled {
		alerts = append(alerts, alert.Alert{
			Name: alert.ArchivingFailed, Unhealthy: true,
			Summary: fmt.Sprintf("%s cannot archive its WAL. %s", name, primary.Archive.Error),
			Action:  "Bring the repository back. WAL waits until it takes a quarter of the data disk, and is dropped from then on.",
		})
	}
	if segment, open := statuses.Gap(); backups && open {
		alerts = append(alerts, alert.Alert{
			Name:    alert.ArchiveGap,
			Summary: fmt.Sprintf("WAL up to %s was dropped, as damaged or to spare the disk, so the newest backup does not reach the present.", segment),
			Action:  "A backup starts by itself once the repository works.",
		})
	}
	jobs := statuses.Jobs()
	for _, name := range job.Names {
		if last := jobs[name]; last.Failed && (backups || name != job.Backup && name != job.Drill) {
			alerts = append(alerts, alert.Alert{
				Name:    alert.Failed(name),
				Summary: fmt.Sprintf("The last %s failed. %s", name, last.Summary),
				Action:  fmt.Sprintf("Fix the cause, and run `pgkeel %s`.", name),
			})
		}
	}
	return alerts
}

// Obstacles lists what the cluster cannot get past by itself. A read replica holds nothing up, and its troubles must not
// keep raised the alarm that a stuck cluster needs.
func Obstacles(v decide.View, statuses report.NodeStatuses) (found []string) {
	for _, name := range v.Spec.Names() {
		if !v.Spec.IsReplica(name) {
			found = append(found, obstaclesOf(name, statuses[name])...)
		}
	}
	if primary := v.State.Record.Primary; len(found) == 0 && v.PrimaryLiveness == report.Lost && primary != "" {
		found = append(found, "The primary, "+primary+", is lost and no standby has taken over: bring it back.")
	}
	return found
}

func obstaclesOf(name string, reported report.NodeStatus) (found []string) {
	if reported.Stuck {
		found = append(found, name+": "+reported.Why+".")
	}
	for _, fault := range reported.Faults {
		found = append(found, name+": "+fault+".")
	}
	return found
}
