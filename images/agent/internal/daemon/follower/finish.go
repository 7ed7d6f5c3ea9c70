package follower

import (
	"context"
	"errors"
	"log"
	"os"
	"slices"

	"pgkeel/agent/internal/decide/follow"
	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/pace"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/ops/backup"
	"pgkeel/agent/internal/service/pgbouncer"
	"pgkeel/agent/internal/service/pgpool"
	"pgkeel/agent/internal/service/postgres"
)

// Load returns the node's part in a standby cluster, or nil if it has never had one. With a record, that part has ended.
func Load(c spec.Config, rec record.Record) (*report.FollowState, error) {
	state, err := disk.Recover[report.FollowState](paths.Following)
	if err != nil || !c.Follows() && !state.Joined && !state.Ended {
		return nil, err
	}
	if rec.Exists() && !state.Ended {
		state.Ended = true
		if err := disk.Save(paths.Following, state); err != nil {
			log.Print(err) // the record says the same, and a full disk must not keep the agent from starting
		}
	}
	return &state, nil
}

// Finish takes the step that Run has returned, once nothing else in the agent works. The next agent goes by the failover rules.
// Until the last write, it would take this step again.
func (l *Loop) Finish(ctx context.Context, step follow.Step) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		for range pace.Every(ctx, l.config.Timing().Probe()) {
			l.Heartbeat() // the checkpoint of a large server outlasts the watchdog
		}
	}()

	next := l.state
	next.Ended = true
	if step.Do == follow.TakeOver {
		err = errors.Join(stopPoolers(ctx), l.takeOver(ctx))
	} else if next.Fork = l.View().Fork(); l.state.Joined {
		err = errors.Join(stopPoolers(ctx), l.leave(ctx, next.Fork))
	}
	if err != nil {
		return err
	}
	return save(&l.state, next)
}

// stopPoolers ends the clients that have logged in under the source's secrets.
func stopPoolers(ctx context.Context) (err error) {
	for _, name := range slices.Concat(pgbouncer.Writers, pgbouncer.Readers) {
		err = errors.Join(err, pgbouncer.Daemon(name).Stop(ctx))
	}
	return errors.Join(err, pgpool.Daemon.Stop(ctx))
}

func (l *Loop) stop(ctx context.Context) (report.Server, error) {
	if err := errors.Join(l.Server.Stop(ctx), backup.Withhold()); err != nil {
		return report.Server{}, err
	}
	return l.Server.Observe(ctx, false)
}

// takeOver starts the server itself. The failover rules would first wait for every standby, or for a witness that is seeded.
func (l *Loop) takeOver(ctx context.Context) error {
	stopped, err := l.stop(ctx)
	if err != nil {
		return err
	}
	c := l.config
	c.Following = false
	state := report.State{WasPrimary: true, Record: record.Record{SystemID: stopped.SystemID, Version: 1, Epoch: 1, Primary: c.Self}}
	if c.Strict() {
		// Adding one later takes the witness, which is not seeded while a data node is down.
		state.Required = c.DataNodesBut(c.Self)
	}
	server := postgres.New(c)
	if _, err := server.Render(state); err != nil {
		return err
	}
	if err := server.Start(ctx); err != nil {
		return err
	}
	return l.SaveState(state)
}

// leave lets the node stream from the new primary if it can, and otherwise has it cloned.
func (l *Loop) leave(ctx context.Context, fork *report.Fork) error {
	if _, err := os.Stat(paths.Data); l.config.IsWitness() || errors.Is(err, os.ErrNotExist) {
		return nil
	}
	stopped, err := l.stop(ctx)
	if stopped.Damaged {
		return nil // which the failover rules see too
	} else if err != nil {
		return err
	}
	extent, err := l.Server.InspectWAL(ctx, stopped)
	if err != nil {
		return err
	}
	if follow.CanStream(fork, l.state.Stanza, extent.End) && !extent.Damaged {
		return backup.DropHistories(stopped.Log.Timeline)
	}
	state := report.BlankState()
	if state.Rebuilding = true; !extent.Damaged {
		state.Keep = "it may have commits of the source that the cutover left behind"
	}
	return l.SaveState(state)
}
