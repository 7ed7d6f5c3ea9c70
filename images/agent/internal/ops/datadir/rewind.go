package datadir

import (
	"context"
	"errors"
	"fmt"
	"os"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/ops/backup"
	"pgkeel/agent/internal/ops/repair"
	"pgkeel/agent/internal/service/postgres"
	"pgkeel/agent/internal/service/repmgr"
)

// Rewind leaves the data intact if it succeeds, and if it fails before it begins: the next try then need not be a clone.
func (d *Directory) Rewind(ctx context.Context, primary string) (intact bool, err error) {
	// Patches are for the history that the data had when they were fetched.
	if err := errors.Join(repair.Withdraw(action.RepairPages), os.RemoveAll(cloning), repmgr.AwaitPrimary(ctx, d.config, primary)); err != nil {
		return true, err
	}
	locations, err := postgres.Tablespaces(ctx, d.config, primary)
	if err := errors.Join(err, makeLocations(locations)); err != nil {
		return true, err
	}
	state, restoreCommand := d.view().State, ""
	if d.config.Backup.Enabled {
		restoreCommand = backup.Own(d.config, state.Record.SystemID, state.Lineage).GetCommand()
	}
	d.pursuit = pursuit{}
	history, missing, err := d.server.Rewind(ctx, restoreCommand, func(ctx context.Context, options []string) error {
		return repmgr.Rejoin(ctx, d.config, primary, options)
	})
	if err == nil && len(missing) > 0 {
		if err = d.fetch(ctx, state, history, missing, 0); err != nil {
			d.onlyOutdated, err = true, fmt.Errorf("%s no longer has the WAL from %s on: %w", primary, missing[0], err)
		}
	}
	return err == nil, err
}
