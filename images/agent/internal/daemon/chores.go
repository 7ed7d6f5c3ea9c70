package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/ops/provision"
	"pgkeel/agent/internal/service/postgres"
	"pgkeel/agent/internal/service/repmgr"
)

const (
	provisioning = "make the declared roles and databases"
	registering  = "bring repmgr up to date"
)

// chores is the work that no failover waits for.
type chores struct {
	*agent
	local *session.Session
	// The epochs in which the work that is done once was last done.
	provisioned, checkpointed, supervised uint64
	// keyed and evicted are set once the work is done that each new configuration needs.
	keyed, evicted bool
	// agreed is when repmgr's metadata on this node was last true, or repmgrd was last given a new start.
	agreed time.Time
}

func (a *agent) doChores(ctx context.Context) {
	c := chores{agent: a, local: session.Local(a.config, session.Database).Keep(time.Minute), agreed: time.Now()}
	a.faults.note(registering, errNotYet)

	var lastRun, calm time.Time
	var epoch uint64
	var lastFacts string
	for pause := time.Duration(0); a.pace.Wait(ctx); {
		latest := a.latest.Load()
		if latest == nil {
			continue
		}
		view := latest.view
		c.setOwnPasswords(ctx, view)
		primary, _ := view.ReportOf(view.State.Record.Primary)
		active := activeNodes(view, primary)
		facts := fmt.Sprint(view.State.Record.Epoch, view.Server.Phase, active)
		if facts != lastFacts {
			a.faults.note(registering, errNotYet)
			pause = 0
		} else if time.Since(lastRun) < pause {
			continue
		}
		lastFacts = facts
		// The first moment of a new primary belongs to the clients that reconnect. The rejoin of the
		// old one waits for these chores, so they go ahead if commits need that node.
		if now := view.State.Record.Epoch; now != epoch {
			if epoch = now; view.State.Record.Cause != "" && !a.config.Strict() {
				calm = time.Now().Add(time.Second)
			}
		}
		if time.Now().Before(calm) || !primary.Server.Writable() || view.Server.Phase != report.Running || !slices.Contains(active, view.Name) {
			continue
		}

		err := c.run(ctx, view, active)
		lastRun, pause = time.Now(), 2*time.Second
		if errors.Is(err, errNotYet) {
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

func (c *chores) run(ctx context.Context, v decide.View, active []string) error {
	rec := v.State.Record
	leading := rec.Primary == v.Name
	var agrees bool
	err := c.local.Do(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		if err := repmgr.Register(ctx, conn, c.config, rec.Primary); err != nil {
			return err
		}
		if leading {
			if err := errors.Join(repmgr.Reconcile(ctx, conn, c.config, active), postgres.ReconcileSlots(ctx, conn, c.config)); err != nil {
				return err
			}
		}
		agrees, err = repmgr.Agrees(ctx, conn, c.config, rec.Primary, []string{rec.Primary, v.Name})
		// repmgrd never finds its way out of an election that it did not finish itself. On the witness
		// it also stops copying the metadata for good if it starts while the primary is out of reach.
		stalled := c.config.IsWitness() && time.Since(c.agreed) > 2*c.config.Timing().DeadConnection()
		if err == nil && (agrees && c.supervised != rec.Epoch || stalled) {
			if err = repmgr.Daemon.Restart(ctx); err == nil {
				c.supervised, c.agreed = rec.Epoch, time.Now()
			}
		}
		if err == nil && agrees {
			agrees, err = repmgr.Agrees(ctx, conn, c.config, rec.Primary, active)
		}
		if agrees {
			c.agreed = time.Now()
		}
		return err
	})
	if err == nil && !agrees {
		err = errNotYet
	}

	var failure error
	if leading && c.provisioned != rec.Epoch {
		if failure = provision.Apply(ctx, c.config); failure == nil {
			c.provisioned = rec.Epoch
		}
	}
	// repmgr shows the timeline of the last checkpoint, and a promotion spreads its own over minutes.
	if leading && c.checkpointed != rec.Epoch {
		unwritten := postgres.Checkpoint(ctx, c.config, v.Name)
		if failure = errors.Join(failure, unwritten); unwritten == nil {
			c.checkpointed = rec.Epoch
		}
	}
	if failure == nil && !c.evicted && !c.config.IsWitness() {
		failure = c.evict(ctx)
	}
	c.faults.note(provisioning, failure)
	c.faults.note(registering, err)
	return errors.Join(err, failure)
}

// setOwnPasswords waits for no other node: those that have the new ones cannot log in until it is done.
func (c *chores) setOwnPasswords(ctx context.Context, v decide.View) {
	const work = "set pgkeel's own passwords"
	if !v.Server.Writable() {
		c.keyed = false
		c.faults.note(work, nil)
	} else if !c.keyed {
		err := c.local.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error { return provision.OwnPasswords(ctx, conn, c.config) })
		c.faults.note(work, err)
		c.keyed = err == nil
	}
}

// evict waits until this node's catalog has the spec, and then ends the sessions that have lost their right.
func (c *chores) evict(ctx context.Context) error {
	err := c.local.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		arrived, err := provision.Arrived(ctx, conn, c.config)
		if arrived {
			err = provision.Evict(ctx, conn)
			c.evicted = err == nil
		}
		return err
	})
	if err == nil && !c.evicted {
		return errNotYet
	}
	return err
}
