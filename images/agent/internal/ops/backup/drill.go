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
	"pgkeel/agent/internal/host/session"
)

// DrillSpace is on the data disk of a standby, which is the one place that is sized for the database.
const DrillSpace = paths.DataDisk + "/drill"

var errNewTablespace = errors.New("a tablespace is newer than the newest backup")

// Drill restores the newest backup and the WAL after it, checks every table and index, and throws the result away.
// It calls backUp if it needs a newer one.
func (r Repository) Drill(ctx context.Context, primary string, backUp func() error, progress Progress) (summary string, err error) {
	r.primary = primary
	began := time.Now()
	plan, err := r.planDrill(ctx)
	if errors.Is(err, errNewTablespace) {
		progress(err.Error() + ", so another is taken first")
		if err := backUp(); err != nil {
			return "", fmt.Errorf("%w, and `pgkeel backup` failed: %w", errNewTablespace, err)
		}
		plan, err = r.planDrill(ctx)
	}
	if err != nil {
		return "", err
	}

	if err := errors.Join(os.RemoveAll(DrillSpace), os.Mkdir(DrillSpace, 0o700)); err != nil {
		return "", err
	}
	err = disk.WhileSpaceLasts(ctx, paths.DataDisk, func(ctx context.Context) error {
		return r.restore(ctx, plan, progress, func(server *scratch) error {
			progress("checking every table and index with pg_amcheck")
			_, err := program.Run(ctx, "pg_amcheck", "--host", server.home, fmt.Sprint("--port=", scratchPort), "--all", "--install-missing",
				"--maintenance-db=dbname="+session.Database+" client_encoding=UTF8 "+session.Options(), "--heapallindexed", fmt.Sprint("--jobs=", max(r.config.Node().CPUs/2, 1)))
			return err
		})
	})
	backup := plan.backup
	if err = errors.Join(err, os.RemoveAll(DrillSpace)); err != nil {
		return "", fmt.Errorf("the backup %s: %w", backup.Label, err)
	}
	return fmt.Sprintf("The backup %s (%d MB, %s old) was restored and passed pg_amcheck in %s.",
		backup.Label, backup.Info.Size>>20, max(began.Sub(backup.ended()), 0).Round(time.Second), time.Since(began).Round(time.Second)), nil
}

// planDrill fixes the last segment before it asks for the tablespaces, so that replay makes none that it does not know.
func (r Repository) planDrill(ctx context.Context) (recovery, error) {
	held, err := r.contents(ctx)
	if err != nil {
		return recovery{}, err
	}
	backup, found := held.newest(time.Time{})
	if !found {
		return recovery{}, fmt.Errorf("%s has no backup yet: run `pgkeel backup`", r)
	}
	way, err := r.lineage(ctx, held)
	if err != nil {
		return recovery{}, err
	}
	oids, err := r.tablespaces(ctx)
	if err == nil && backup.predates(oids) {
		err = errNewTablespace
	}
	return recovery{backup: backup, lineage: way, dir: DrillSpace + "/data", drill: true}, err
}
