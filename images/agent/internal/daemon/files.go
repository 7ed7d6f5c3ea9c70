package daemon

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/pace"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/ops/datadir"
	"pgkeel/agent/internal/ops/install"
	"pgkeel/agent/internal/ops/repair"
	"pgkeel/agent/internal/service/postgres"
)

const fileCheck = 2 * time.Second

// watchRendered restores the files in memory, so it never waits for the data disk.
func (a *agent) watchRendered(ctx context.Context) {
	for range pace.Every(ctx, fileCheck) {
		a.problems.Note("restore a damaged file in "+paths.Run, errors.Join(conf.Restore(), repair.DropDamagedOrders()))
	}
}

// watchData looks after the agent's files in the data directory, and the data that clones have set aside.
func (a *agent) watchData(ctx context.Context) {
	var unsignalled bool
	for range pace.Every(ctx, fileCheck) {
		a.problems.Raise("kept copies", datadir.KeptAlerts(a.config.Self)...)
		a.problems.Note("remove damaged data that fills the disk", datadir.Relieve())

		view, _ := a.cluster()
		var err error
		// A promotion removes the signal a moment before the server shows it, so one look is not enough.
		before := unsignalled
		unsignalled = view.Server.Phase == report.Running && view.Server.Standby && a.lacksStandbySignal(view.State)
		if before && unsignalled {
			// After a change of timeline, the control file may need a restartpoint to show that replay has followed it.
			err = errors.Join(postgres.Checkpoint(ctx, a.config, a.config.Self), postgres.RestoreStandbySignal(ctx))
		}
		if view.Server.Phase == report.Running && !view.State.Rebuilding {
			err = errors.Join(err, postgres.RestoreConfig())
		}
		a.problems.Note("restore a damaged file in "+paths.Data, err)
	}
}

func (a *agent) lacksStandbySignal(state report.State) bool {
	return !a.config.IsWitness() && state.Record.Exists() && state.Record.Primary != a.config.Self &&
		!state.WasPrimary && !state.Rebuilding && !postgres.HasStandbySignal()
}

// restoreAtStart comes before the loop's first look, which would take a standby without its signal for a stray primary.
func (a *agent) restoreAtStart(ctx context.Context, state report.State) {
	if a.lacksStandbySignal(state) {
		if err := postgres.RestoreStandbySignal(ctx); err != nil {
			log.Print(err) // the loop deals with data that cannot be read
		}
	}
}

// watchDelivered has root restore the configuration.
func (a *agent) watchDelivered(ctx context.Context) {
	var delivered bool
	for range pace.Every(ctx, a.config.Timing().Check(2*fileCheck)) {
		_, missing := os.Stat(paths.Delivery)
		if delivered = delivered || missing == nil; !delivered {
			missing = nil
		}
		err := errors.Join(missing, install.Check())
		if err != nil {
			err = errors.Join(fetcher.Start(ctx), install.Check())
		}
		a.problems.Note("restore its configuration", err)
	}
}

// RestoreConfiguration is for an agent that cannot read its own. If that works, the agent is restarted.
func RestoreConfiguration(ctx context.Context) error { return fetcher.Start(ctx) }

var sockets = []string{paths.AgentSocket, paths.Syslog}

func isSocket(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().Type() == os.ModeSocket
}

// clearSockets sets aside what is in the way of the agent's sockets.
func clearSockets() (err error) {
	for _, path := range sockets {
		if err = errors.Join(err, disk.EnsureDir(filepath.Dir(path))); !isSocket(path) {
			err = errors.Join(err, disk.SetAside(path, fmt.Errorf("%s is no socket", path)))
		}
	}
	return err
}

// watchSockets ends the agent when one of them is gone, since a new start makes them anew.
func watchSockets(ctx context.Context) error {
	seen := map[string]bool{}
	for range pace.Every(ctx, fileCheck/4) {
		for _, path := range sockets {
			if isSocket(path) {
				seen[path] = true
			} else if seen[path] {
				return fmt.Errorf("%s is gone: restarting", path)
			}
		}
	}
	return nil
}
