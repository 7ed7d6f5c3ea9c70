package backup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/program"
)

// DrillSpace is on the data disk of a standby, which is the one place that is sized for the database.
const DrillSpace = paths.DataDisk + "/drill"

// Drill restores the newest backup and the WAL after it, checks every table and index, and throws the result away.
func (r Repository) Drill(ctx context.Context, progress Progress) (summary string, err error) {
	began := time.Now()
	if tablespaces, _ := os.ReadDir(paths.Data + "/pg_tblspc"); len(tablespaces) > 0 {
		return "", errors.New("the cluster has tablespaces, and a drill would write to the paths that this standby uses")
	}
	held, err := r.contents(ctx)
	if err != nil {
		return "", err
	}
	backup, found := held.newest(time.Time{})
	if !found {
		return "", fmt.Errorf("%s has no backup yet: run `pgkeel backup`", r)
	}

	if err := os.RemoveAll(DrillSpace); err != nil {
		return "", err
	}
	err = disk.WhileSpaceLasts(ctx, paths.DataDisk, func(ctx context.Context) error {
		return r.restore(ctx, held, backup, DrillSpace, time.Time{}, progress, func(server *scratch) error {
			progress("checking every table and index with pg_amcheck")
			_, err := program.Run(ctx, "pg_amcheck", "--host", server.home, fmt.Sprint("--port=", scratchPort), "--all", "--install-missing",
				"--heapallindexed", fmt.Sprint("--jobs=", max(r.config.Node().CPUs/2, 1)))
			return err
		})
	})
	if err = errors.Join(err, os.RemoveAll(DrillSpace)); err != nil {
		return "", fmt.Errorf("the backup %s: %w", backup.Label, err)
	}
	return fmt.Sprintf("The backup %s (%d MB, %s old) was restored and passed pg_amcheck in %s.",
		backup.Label, backup.Info.Size>>20, max(began.Sub(backup.ended()), 0).Round(time.Second), time.Since(began).Round(time.Second)), nil
}
