package datadir

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"log"
	"maps"
	"os"
	"slices"
	"strings"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/ops/repair"
	"pgkeel/agent/internal/ops/verify"
	"pgkeel/agent/internal/service/postgres"
	"pgkeel/agent/internal/service/repmgr"
)

// cloning exists from when the old data is out of the way until the clone is complete. It has a link
// to each tablespace location that the clone fills.
const cloning = paths.DataDisk + "/cloning"

// Clone replaces the data with a copy of the primary's. With a reason to keep the old data, that is never
// removed. The copying goes on if the agent restarts, and the next call takes it up.
func (d *Directory) Clone(ctx context.Context, primary, keep string) error {
	label := fmt.Sprintf("pgkeel-%s-%d-%08x", primary, d.view().State.Record.Epoch, crc32.ChecksumIEEE([]byte(keep)))
	if copyIsUnderWay(ctx, label) {
		log.Printf("taking up the clone of %s that is under way", primary)
	} else if err := d.beginClone(ctx, primary, keep, label); err != nil {
		return err
	}

	order, err := awaitCopy(ctx)
	if err == nil {
		err = endDetours(order.Detours)
	}
	if err == nil {
		err = verify.Clone(ctx, d.config, primary)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		if strings.Contains(err.Error(), "No space left") {
			err = errors.Join(err, remove(slices.Concat(dataDisk.copies(outdated), dataDisk.copies(damaged))...))
		}
		return errors.Join(err, cancelCopy(ctx))
	}
	if err := errors.Join(disk.SyncAll(paths.Data), cancelCopy(ctx)); err != nil {
		return err
	}
	d.onlyOutdated = false
	return errors.Join(remove(dataDisk.copies(outdated)...), os.RemoveAll(cloning), disk.SyncDir(paths.DataDisk))
}

func (d *Directory) beginClone(ctx context.Context, primary, keep, label string) error {
	// An order to repair has its own way to keep the damaged files.
	d.onlyOutdated = d.onlyOutdated || repair.Ordered() == action.Clone
	err := errors.Join(cancelCopy(ctx), repair.Withdraw(action.RepairPages), repair.SetAside(action.Clone), repmgr.AwaitPrimary(ctx, d.config, primary))
	if err != nil {
		return err
	}
	locations, err := postgres.Tablespaces(ctx, d.config, primary)
	if err != nil {
		return err
	}
	size, err := postgres.Size(ctx, d.config, primary)
	if err := errors.Join(err, checkLocations(locations)); err != nil {
		return err
	}

	to, why := damaged, "it could not be used, and a clone of "+primary+" replaces it"
	if keep != "" {
		to, why = kept, keep
	} else if d.onlyOutdated {
		to, why = outdated, "a clone of "+primary+" replaces it"
	}
	if err := dataDisk.clearForClone(to, why, label, locations); err != nil {
		return err
	}
	if err := errors.Join(dataDisk.makeRoom(size), checkRoomBesideKept(primary, size)); err != nil {
		return err
	}
	if err := dataDisk.markCloning(locations); err != nil {
		return err
	}
	return startCopy(ctx, copyOrder{Label: label, Primary: primary, Detours: detours(locations)})
}

// clearForClone removes what an earlier try has left, and sets all else aside.
func (v volume) clearForClone(to fate, why, label string, locations []string) error {
	data, marker := v.path(paths.Data), v.path(cloning)
	// A clone lacks this file until its first start, and has its label until then.
	started := exists(data + "/postmaster.opts")
	backupLabel, _ := os.ReadFile(data + "/backup_label")

	var err error
	switch old := data + ".old"; {
	case started:
	case exists(old): // the first release's way to keep the data during a clone
		if err = os.RemoveAll(data); err == nil {
			err = os.Rename(old, data)
		}
	case exists(marker), strings.Contains(string(backupLabel), "LABEL: "+label+"\n"):
		err = v.erase(slices.Collect(maps.Values(links(marker))))
	}
	if err != nil {
		return err
	}
	if err := errors.Join(disk.SyncAll(string(v)), os.RemoveAll(marker), disk.SyncDir(string(v))); err != nil {
		return err
	}
	return v.setAside(to, why, locations)
}

func (v volume) markCloning(locations []string) error {
	marker := v.path(cloning)
	err := os.Mkdir(marker, 0o700)
	for i, location := range locations {
		err = errors.Join(err, os.Symlink(location, fmt.Sprint(marker, "/location-", i)))
	}
	return errors.Join(err, disk.SyncAll(string(v)))
}

func checkRoomBesideKept(primary string, size int64) error {
	used, err := disk.UsedWith(paths.DataDisk, size)
	if err != nil || used < disk.Full || len(Kept()) == 0 {
		return err
	}
	return fmt.Errorf("there is too little free space for a clone of %s beside the copy that is kept in %s: grow the data disk, or save that copy elsewhere and remove it",
		primary, paths.Kept)
}
