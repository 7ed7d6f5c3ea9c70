// Package reconcile keeps roles, databases and repmgr's metadata in line with the spec and the record.
// No failover waits for it.
package reconcile

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/observe/problems"
	"pgkeel/agent/internal/ops/provision"
	"pgkeel/agent/internal/service/postgres"
	"pgkeel/agent/internal/service/repmgr"
)

const (
	provisioning = "create roles and databases"
	registering  = "update repmgr's metadata"
)

type reconciler struct {
	config   spec.Config
	problems *problems.Tracker
	local    *session.Session
	// The epochs in which the work that is done once was last done.
	provisioned, checkpointed, supervised uint64
	// ownRolesSet is set once the work is done that each new configuration needs.
	ownRolesSet bool
	// agreed is when repmgr's metadata on this node was last true, or repmgrd was last given a new start.
	agreed time.Time
}

// Run works for as long as there are views.
func Run(ctx context.Context, config spec.Config, views iter.Seq[decide.View], tracker *problems.Tracker) {
	r := reconciler{config: config, problems: tracker, local: session.Local(config, session.Database).Keep(time.Minute), agreed: time.Now()}
	r.problems.Note(registering, problems.ErrNotYet)

	if !config.IsWitness() {
		r.problems.Note(evicting, problems.ErrNotYet)
		go evict(ctx, config, tracker)
	}

	var lastRun, calm time.Time
	var epoch uint64
	var lastFacts string
	var pause time.Duration
	for view := range views {
		r.setOwnRoles(ctx, view)
		primary, _ := view.ReportOf(view.State.Record.Primary)
		active := activeNodes(view, primary)
		facts := fmt.Sprint(view.State.Record.Epoch, view.Server.Phase, active)
		if facts != lastFacts {
			r.problems.Note(registering, problems.ErrNotYet)
			pause = 0
		} else if time.Since(lastRun) < pause {
			continue
		}
		lastFacts = facts
		// The first moment of a new primary belongs to the clients that reconnect. The rejoin of the
		// old one waits for this work, so it goes ahead if commits need that node.
		if now := view.State.Record.Epoch; now != epoch {
			if epoch = now; view.State.Record.Cause != "" && !config.Strict() {
				calm = time.Now().Add(time.Second)
			}
		}
		if time.Now().Before(calm) || !primary.Server.Writable() || view.Server.Phase != report.Running || !slices.Contains(active, view.Name) {
			continue
		}

		err := r.run(ctx, view, active)
		lastRun, pause = time.Now(), 2*time.Second
		if errors.Is(err, problems.ErrNotYet) {
			pause = 100 * time.Millisecond
		}
	}
}

// activeNodes are those that repmgr should show as active.
func activeNodes(v decide.View, primary report.Report) []string {
	var active []string
	for _, name := range v.Spec.Names() {
		node, _ := v.ReportOf(name)
		if name == v.State.Record.Primary || primary.Server.Senders[name].Streaming && node.Server.Streaming ||
			name == v.Spec.Witness() && node.Server.Phase == report.Running {
			active = append(active, name)
		}
	}
	return active
}

func (r *reconciler) run(ctx context.Context, v decide.View, active []string) error {
	rec := v.State.Record
	isPrimary := rec.Primary == v.Name
	var agrees bool
	err := r.local.Do(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		if err := repmgr.Register(ctx, conn, r.config, rec.Primary); err != nil {
			return err
		}
		if isPrimary {
			if err := errors.Join(repmgr.Reconcile(ctx, conn, r.config, active), postgres.ReconcileSlots(ctx, conn, r.config)); err != nil {
				return err
			}
		}
		agrees, err = repmgr.Agrees(ctx, conn, r.config, rec.Primary, []string{rec.Primary, v.Name})
		// repmgrd never finds its way out of an election that it did not finish itself. On the witness
		// it also stops copying the metadata for good if it starts while the primary is out of reach.
		stalled := r.config.IsWitness() && time.Since(r.agreed) > 2*r.config.Timing().DeadConnection()
		if err == nil && (agrees && r.supervised != rec.Epoch || stalled) {
			if err = repmgr.Daemon.Restart(ctx); err == nil {
				r.supervised, r.agreed = rec.Epoch, time.Now()
			}
		}
		if err == nil && agrees {
			agrees, err = repmgr.Agrees(ctx, conn, r.config, rec.Primary, active)
		}
		if agrees {
			r.agreed = time.Now()
		}
		return err
	})
	if err == nil && !agrees {
		err = problems.ErrNotYet
	}

	var failure error
	if isPrimary && r.provisioned != rec.Epoch {
		if failure = provision.Apply(ctx, r.config); failure == nil {
			r.provisioned = rec.Epoch
		}
	}
	// repmgr shows the timeline of the last checkpoint, and a promotion spreads its own over minutes.
	if isPrimary && r.checkpointed != rec.Epoch {
		unwritten := postgres.Checkpoint(ctx, r.config, v.Name)
		if failure = errors.Join(failure, unwritten); unwritten == nil {
			r.checkpointed = rec.Epoch
		}
	}
	r.problems.Note(provisioning, failure)
	r.problems.Note(registering, err)
	return errors.Join(err, failure)
}

// setOwnRoles waits for no other node: those that have new passwords cannot log in until it is done.
func (r *reconciler) setOwnRoles(ctx context.Context, v decide.View) {
	const work = "update pgkeel's own roles"
	if !v.Server.Writable() {
		r.ownRolesSet = false
		r.problems.Note(work, nil)
	} else if !r.ownRolesSet {
		err := r.local.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
			return errors.Join(provision.OwnPasswords(ctx, conn, r.config), provision.ShieldOwnRoles(ctx, conn), provision.Upgrade(ctx, conn))
		})
		r.problems.Note(work, err)
		r.ownRolesSet = err == nil
	}
}
