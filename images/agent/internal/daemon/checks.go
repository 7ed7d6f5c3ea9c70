package daemon

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/pace"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/host/systemd"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/ops/dump"
	"pgkeel/agent/internal/ops/provision"
	"pgkeel/agent/internal/ops/repair"
	"pgkeel/agent/internal/service/postgres"
)

// watchDisk writes to the data disk, since a hung one shows in nothing that the loop reads.
func (a *agent) watchDisk(ctx context.Context) {
	const work, every = "rely on the data disk", 5 * time.Second
	for range pace.Every(ctx, every) {
		hung := time.AfterFunc(every, func() { a.problems.Note(work, errors.New("a write to it hangs")) })
		err := disk.Save(paths.DataDisk+"/probe.json", time.Now())
		hung.Stop()
		used, statErr := disk.Used(paths.DataDisk)
		if err = errors.Join(err, statErr); used >= disk.Full {
			err = fmt.Errorf("it is %.0f %% full", used*100)
		}
		a.problems.Note(work, err)

		var kept []string
		if len(repair.Quarantined()) > 0 {
			kept = []string{"Damaged files are kept in " + paths.Damaged + ". Remove them once the cause is known."}
		}
		a.problems.Warn("damage", kept...)
	}
}

// watchPostmaster tells the loop of a crash without the wait for its next look.
func (a *agent) watchPostmaster(ctx context.Context) {
	for view := range a.loop.Views(ctx) {
		if view.Server.Writable() && postgres.AwaitExit() == nil {
			a.pace.Hurry()
			time.Sleep(a.config.Timing().Poll) // the view, and the process's number, may outlast it by a moment
		}
	}
}

// watchShutdowns looks after those that this agent has not begun, such as one of the agent before it.
func (a *agent) watchShutdowns(ctx context.Context) {
	for view := range a.loop.Views(ctx) {
		if view.Server.Phase != report.Starting || view.Stopping {
			continue
		}
		// A server that has only just been started has no file yet.
		if since, stopping := postgres.Stopping(); stopping && !since.IsZero() {
			a.server.FinishShutdown(ctx)
		}
	}
}

// watchDetection says so while false alarms have lengthened the detection time.
func (a *agent) watchDetection(ctx context.Context) {
	profile := a.config.Timing().Detection
	last := profile
	for view := range a.loop.Views(ctx) {
		if view.Detection == last {
			continue
		}
		last = view.Detection
		log.Printf("the detection time is now %s", last)
		var lengthened []string
		if last > profile {
			lengthened = []string{fmt.Sprintf("Nodes keep falling silent for a moment, so the detection time is %s for now, and not %s. "+
				"If that lasts, choose a slower failover.profile.", last, profile)}
		}
		a.problems.Warn("detection", lengthened...)
	}
}

func (a *agent) watchCertificates(ctx context.Context) {
	for range pace.Every(ctx, time.Minute) {
		a.problems.Warn("certificates", a.config.ExpiryWarnings(time.Now())...)
	}
}

// fetcher runs as root, which the configuration belongs to.
const fetcher systemd.Unit = "pgkeel-fetch.service"

// watchConfiguration looks for a newer configuration while a peer has another one.
func (a *agent) watchConfiguration(ctx context.Context) {
	// Longer than Terraform takes to push a change to all nodes.
	const every = 10 * time.Second
	var differed bool
	for range pace.Every(ctx, every) {
		differs := false
		if latest := a.views.Latest(); latest != nil {
			for _, peer := range latest.View.Peers {
				differs = differs || peer.Digest != latest.View.Digest
			}
		}
		var err error
		if differs && differed {
			err = fetcher.Start(ctx)
		}
		a.problems.Note("fetch the newer configuration", err)
		differed = differs
	}
}

// watchDumps resumes replay when a dump has died without doing so.
func (a *agent) watchDumps(ctx context.Context) {
	for range pace.Every(ctx, time.Second) {
		a.problems.Note("clean up after a dump", dump.Reap(ctx, a.config))
	}
}

// watchRetirement says why a cluster that looks healthy takes no client.
func (a *agent) watchRetirement(ctx context.Context) {
	if a.config.IsWitness() || a.config.Backup.S3 == nil {
		return
	}
	local := session.Local(a.config, session.Database)
	for range pace.Every(ctx, a.config.Timing().Check(5*time.Second)) {
		var warnings []string
		if view, _ := a.cluster(); view.Server.Writable() {
			// The status tells of a server that does not answer in other words.
			_ = local.Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
				closed, err := provision.Closed(ctx, conn)
				if closed {
					warnings = []string{"This cluster is retired, and lets no client in. Unless its standby cluster has had its cutover, `pgkeel retire --cancel` ends that."}
				}
				return err
			})
		}
		a.problems.Warn("retirement", warnings...)
	}
}
