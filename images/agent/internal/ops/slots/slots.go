// Package slots keeps the users' logical slots through a change of primary, and tells of one that it cannot keep.
// PostgreSQL's slot sync worker does the copying.
package slots

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/alert"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/observe/problems"
	"pgkeel/agent/internal/service/postgres"
)

const (
	work = "keep the logical slots"
	// every holds on all profiles, since a failover loses a slot that is too new to have been seen.
	every = time.Second
	// Patience covers a start of the slot sync worker, which PostgreSQL delays by up to 10 s.
	Patience = 20 * time.Second
)

// Keeper is one data node's.
type Keeper struct {
	config   spec.Config
	server   *postgres.Server
	problems *problems.Tracker
	local    *session.Session
	peers    map[string]*session.Session
	slots    atomic.Pointer[[]report.Slot]
	// uncopiedSince is when this standby was first seen to lack each slot.
	uncopiedSince map[string]time.Time
	// registered is what the primary's table was last brought in line with, unless that has lost slots to tell of.
	registered string
}

// NewKeeper returns one that does nothing until Run.
func NewKeeper(c spec.Config, server *postgres.Server, tracker *problems.Tracker) *Keeper {
	k := &Keeper{config: c, server: server, problems: tracker, peers: map[string]*session.Session{}}
	k.local = session.Local(c, session.Database).Keep(c.Timing().DeadConnection())
	for _, name := range c.DataNodes() {
		k.peers[name] = session.Node(c, name).Keep(c.Timing().Request())
	}
	k.slots.Store(new([]report.Slot))
	return k
}

// Slots are this node's, as they were when its server last answered.
func (k *Keeper) Slots() []report.Slot { return *k.slots.Load() }

// Run works for as long as there are views.
func (k *Keeper) Run(ctx context.Context, views iter.Seq[decide.View], cluster func() (decide.View, report.NodeStatuses)) {
	var last time.Time
	var originals []string
	var copying bool
	for view := range views {
		if view.Server.Phase != report.Running {
			k.problems.Note(work, nil) // the status tells of a server that is down in other words
			continue
		}
		_, statuses := cluster()
		switching := view.State.Record.SwitchoverTo != "" && view.Server.Writable()
		now := names(statuses[view.State.Record.Primary].Slots)
		if time.Since(last) < every && !switching && !copying && slices.Equal(now, originals) {
			continue
		}
		last, originals = time.Now(), now
		err := k.look(ctx, view, statuses)
		if now, _ := cluster(); now.Stopping {
			continue
		}
		copying = errors.Is(err, problems.ErrNotYet)
		k.problems.Note(work, err)
	}
}

func (k *Keeper) look(ctx context.Context, view decide.View, statuses report.NodeStatuses) error {
	var alerts []alert.Alert
	var waits bool
	err := k.local.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		own, err := postgres.ReadUserSlots(ctx, conn, k.config.Self)
		if err != nil {
			return err
		}
		k.slots.Store(&own)
		primary := view.State.Record.Primary
		switch {
		case view.Server.Writable():
			// A consumer that comes through a pooler would keep that from going quiet.
			if view.State.Record.SwitchoverTo != "" {
				err = postgres.EndConsumers(ctx, conn)
			}
			if now := fmt.Sprint(view.State.Record.Epoch, names(own)); err == nil && now != k.registered {
				if alerts, err = register(ctx, conn, k.config.Self); err == nil && len(alerts) == 0 {
					k.registered = now
				}
			}
		case k.config.IsReplica(k.config.Self):
			// It is never promoted, so it needs no copies.
		case view.Server.Streaming && statuses[primary].Server.Writable():
			wanted := slices.ContainsFunc(statuses[primary].Slots, func(slot report.Slot) bool { return slot.Database != "" })
			alerts, waits, err = k.copy(ctx, conn, primary, wanted)
		}
		return err
	})
	if err == nil {
		k.problems.Raise("logical slots", alerts...)
	}
	if err == nil && waits {
		return problems.ErrNotYet
	}
	return err
}

func names(slots []report.Slot) (found []string) {
	for _, slot := range slots {
		found = append(found, slot.Name)
	}
	return found
}
