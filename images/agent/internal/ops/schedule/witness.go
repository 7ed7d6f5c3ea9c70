package schedule

import (
	"time"

	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
)

// reboot is how long the witness may be away before backups take notice.
func reboot(c spec.Config) time.Duration { return 5 * c.Timing().Grace() }

// witnessWatch remembers what the witness has last said of the backups.
type witnessWatch struct {
	heard time.Time
	last  report.BackupStatus
}

// update puts that in for a silent witness, so that backups into a bucket keep their schedule without it.
func (w *witnessWatch) update(c spec.Config, statuses report.NodeStatuses) (down bool) {
	if status, answers := statuses[c.Witness()]; answers {
		w.heard, w.last = time.Now(), status.BackupStatus
	} else if c.Backup.S3 != nil {
		statuses[c.Witness()] = report.NodeStatus{BackupStatus: w.last}
	}
	return time.Since(w.heard) > reboot(c)
}
