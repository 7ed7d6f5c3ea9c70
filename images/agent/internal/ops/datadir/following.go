package datadir

import (
	"context"
	"errors"

	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/ops/backup"
	"pgkeel/agent/internal/service/postgres"
)

// RestoreToFollow replaces the data with the newest backup of the source's stanza. The old data stays until then, if there is room for both.
func (d *Directory) RestoreToFollow(ctx context.Context, stanza string, size int64) error {
	defer d.progress.Store(nil)
	err := errors.Join(backup.Discard(paths.Data+".new"), dataDisk.setAside(outdated, "a backup of the source replaces it", nil), dataDisk.makeRoom(size))
	if err == nil {
		err = postgres.Create(func(dir string) error { return backup.RestoreToFollow(ctx, d.config, stanza, dir, d.tell) })
	}
	if err != nil {
		return err
	}
	return remove(dataDisk.copies(outdated)...)
}
