package backup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	stanzaName  = regexp.MustCompile(`^[0-9a-f]{8}$`)
	backupLabel = regexp.MustCompile(`^\d{8}-\d{6}F`)
)

// horizon is the earliest moment that retention_days promises.
func (r Repository) horizon() time.Time {
	return time.Now().AddDate(0, 0, -r.config.Backup.RetentionDays)
}

// expire drops the backups and the WAL that retention no longer needs, also from a disk that is full.
func (r Repository) expire(ctx context.Context, held contents) error {
	_, err := r.run(ctx, "expire")
	if err == nil || r.bucket != nil || !strings.Contains(err.Error(), "No space left") {
		return err
	}
	// pgBackRest writes its list of backups before it removes any. It drops from that list those that are gone.
	kept := held.retained(r.horizon())
	dir := filepath.Join(r.disk, r.name, "backup", r.stanza)
	entries, err := os.ReadDir(dir)
	// Backward, no backup outlasts the one that it builds on.
	for _, entry := range slices.Backward(entries) {
		if label := entry.Name(); err == nil && backupLabel.MatchString(label) && !slices.ContainsFunc(kept, func(s set) bool { return s.Label == label }) {
			err = os.RemoveAll(filepath.Join(dir, label))
		}
	}
	if err == nil {
		_, err = r.run(ctx, "expire")
	}
	return err
}

// retained lists the backups from the last full one that ended before the horizon, as pgBackRest does.
func (c contents) retained(horizon time.Time) []set {
	first := 0
	for i, backup := range c.Backup {
		if backup.Type == "full" && backup.ended().Before(horizon) {
			first = i
		}
	}
	return c.Backup[first:]
}

// expireStanzas removes the other stanzas that nothing has been written to since the horizon. That waits until
// this one reaches back to the horizon too: it may be that of an empty cluster, made after a loss.
func (r Repository) expireStanzas(ctx context.Context, held contents, progress Progress) error {
	if _, reaches := held.newest(r.horizon()); !reaches {
		return nil
	}
	backups, backupsErr := r.list(ctx, "backup")
	stanzas, err := r.list(ctx, "archive")
	if err := errors.Join(backupsErr, err); err != nil {
		return err
	}
	maps.Copy(stanzas, backups)
	for name := range stanzas {
		if !stanzaName.MatchString(name) || name == r.stanza || r.isRestoreSource(name) {
			continue
		}
		old := r
		old.stanza = name
		written, err := old.lastWritten(ctx)
		if err == nil && written.Before(r.horizon()) {
			progress(fmt.Sprintf("removing stanza %s, which was last written to at %s", name, written.Format(time.RFC3339)))
			err = old.remove(ctx)
		}
		if err != nil {
			return fmt.Errorf("stanza %s: %w", name, err)
		}
	}
	return nil
}

// isRestoreSource reports whether restore_from may mean that stanza.
func (r Repository) isRestoreSource(stanza string) bool {
	from := r.config.RestoreFrom
	return from != nil && from.Name == r.name && (from.Stanza == "" || from.Stanza == stanza)
}

// lastWritten goes by the files' times, which need no passphrase.
func (r Repository) lastWritten(ctx context.Context) (time.Time, error) {
	var last int64
	for _, dir := range []string{"backup/", "archive/"} {
		files, err := r.list(ctx, dir+r.stanza, "--recurse")
		if err != nil {
			return time.Time{}, err
		}
		for _, file := range files {
			last = max(last, file.Time)
		}
	}
	return time.Unix(last, 0).UTC(), nil
}

func (r Repository) remove(ctx context.Context) error {
	if _, err := r.run(ctx, "stop"); err != nil {
		return err
	}
	_, err := r.run(ctx, "stanza-delete", "--force", "--pg1-path=/nonexistent")
	return err
}
