package datadir

import (
	"context"
	"errors"
	"log"
	"os"
	"slices"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/ops/backup"
	"pgkeel/agent/internal/service/postgres"
)

// RestoreToFollow replaces the data with the newest backup of the source's stanza. The old data stays until then, if there is
// room for both. undone is set if the restore has failed, and that data is back in its place.
func (d *Directory) RestoreToFollow(ctx context.Context, stanza string, size int64) (undone bool, err error) {
	defer d.progress.Store(nil)
	const unfinished = paths.Data + ".new"
	if err := backup.Discard(unfinished); err != nil {
		return false, err
	}
	return dataDisk.replace(size, func() error {
		err := postgres.Create(func(dir string) error { return backup.RestoreToFollow(ctx, d.config, stanza, dir, d.tell) })
		if err != nil {
			err = errors.Join(err, backup.Discard(unfinished))
		}
		return err
	})
}

func (v volume) replace(size int64, restore func() error) (undone bool, err error) {
	// A crash may have left one of these half removed.
	earlier := v.copies(outdated)
	if err := errors.Join(v.setAside(outdated, "a backup of the source replaces it", nil), v.makeRoom(size)); err != nil {
		return false, err
	}
	if err = restore(); err == nil {
		return false, remove(v.copies(outdated)...)
	}
	for _, dir := range v.copies(outdated) {
		// Nothing tells any more where a copy's tablespaces were.
		if slices.Contains(earlier, dir) || exists(dir+"/tablespaces") {
			continue
		}
		if failure := errors.Join(os.Rename(dir+"/data", v.path(paths.Data)), disk.SyncAll(string(v))); failure != nil {
			return false, errors.Join(err, failure)
		}
		log.Print("the restore has failed, so the old data is back in its place")
		return true, errors.Join(err, remove(dir))
	}
	return false, err
}
