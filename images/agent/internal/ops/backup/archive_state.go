package backup

import (
	"log"
	"strings"
	"time"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/wal"
)

const archiveFile = paths.DataDisk + "/archive.json"

// LoadArchive returns the zero value on a node that has never been primary.
func LoadArchive() (report.Archive, error) { return disk.Salvage[report.Archive](archiveFile) }

// archiveState is the archive command's own, stored copy.
type archiveState report.Archive

func (a *archiveState) settle(name string) {
	before := *a
	if a.Error, a.Since = "", (time.Time{}); wal.IsSegment(name) {
		a.Through = name
	}
	if *a != before {
		a.save()
	}
}

// drop fails unless the gap is on record.
func (a *archiveState) drop(name string, r Repository) error {
	if wal.IsSegment(name) {
		a.Through, a.Dropped, a.Repository = name, name, r.Identity()
	}
	return disk.Save(archiveFile, a)
}

func (a *archiveState) fail(err error) (first bool) {
	if first = a.Error == ""; first {
		a.Since = time.Now()
	} else if strings.Contains(err.Error(), "LockAcquireError") {
		return false // a try that hung still holds the lock, and its error names the cause
	}
	a.Error = strings.Join(strings.Fields(err.Error()), " ")
	a.save()
	return first
}

// save must not fail the command: on a full disk, archiving is what frees space.
func (a *archiveState) save() {
	if err := disk.Save(archiveFile, a); err != nil {
		log.Print(err)
	}
}
