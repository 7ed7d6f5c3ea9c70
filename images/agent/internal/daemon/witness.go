package daemon

import (
	"context"
	"errors"
	"sync"
	"time"

	store "pgkeel/agent/internal/ha/witness"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/spec"
)

// witness is the record's store, and the last that was heard from it.
type witness struct {
	store  store.Store
	faults *faults
	// turn orders the requests, so that what was heard never goes back in time.
	turn sync.Mutex

	mu    sync.Mutex
	heard decide.Heard[record.Record]
	asked bool
}

func newWitness(c spec.Config, faults *faults) *witness {
	target := session.Node(c, c.Witness())
	if c.IsWitness() {
		target = session.Local(c, session.Database)
	}
	return &witness{store: store.NewStore(target.Keep(c.Timing().Request())), faults: faults}
}

func (a *agent) pollWitness(ctx context.Context) {
	for ok := !a.config.IsWitness(); ok; ok = a.pace.Wait(ctx) {
		a.witness.read(ctx)
	}
}

func (w *witness) read(ctx context.Context) (ok bool) {
	w.turn.Lock()
	defer w.turn.Unlock()
	row, err := w.store.Read(ctx)
	if err == nil || errors.Is(err, store.ErrTooNew) { // silence shows in the status by itself
		w.faults.note("read the record", err)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.asked = true; err == nil {
		w.heard = decide.Heard[record.Record]{Value: row, At: time.Now()}
	}
	return err == nil
}

// write runs a change after which the row is known.
func (w *witness) write(row record.Record, change func() error) error {
	w.turn.Lock()
	defer w.turn.Unlock()
	if err := change(); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.heard = decide.Heard[record.Record]{Value: row, At: time.Now()}
	return nil
}

func (w *witness) last() (heard decide.Heard[record.Record], asked bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.heard, w.asked
}
