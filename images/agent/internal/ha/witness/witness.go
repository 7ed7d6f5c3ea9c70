// Package witness reads the record from the witness, and changes it by compare-and-set.
package witness

import (
	"context"
	"errors"
	"sync"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/host/pace"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/observe/problems"
)

// Client is a node's connection to the record, and the last that was heard over it.
type Client struct {
	config   spec.Config
	store    store
	pace     *pace.Pace
	problems *problems.Tracker
	// turn orders the requests, so that what was heard never goes back in time.
	turn sync.Mutex

	mu    sync.Mutex
	heard decide.Heard[record.Record]
	asked bool
}

// NewClient connects at its first use.
func NewClient(c spec.Config, pace *pace.Pace, tracker *problems.Tracker) *Client {
	target := session.Node(c, c.Witness())
	if c.IsWitness() {
		target = session.Local(c, session.Database)
	}
	return &Client{config: c, store: store{target.Keep(c.Timing().Request())}, pace: pace, problems: tracker}
}

// Poll keeps a data node's Last up to date. On the witness, the loop reads for itself.
func (w *Client) Poll(ctx context.Context) {
	if w.config.IsWitness() {
		return
	}
	for range w.pace.Turns(ctx) {
		before, _ := w.Last()
		w.Read(ctx)
		if after, _ := w.Last(); !after.Value.Equal(before.Value) {
			w.pace.Hurry()
		}
	}
}

// Read asks for the row, and leaves it for Last.
func (w *Client) Read(ctx context.Context) (ok bool) {
	w.turn.Lock()
	defer w.turn.Unlock()
	row, err := w.store.read(ctx)
	if err == nil || errors.Is(err, errTooNew) { // silence shows in the status by itself
		w.problems.Note("read the record", err)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.asked = true; err == nil {
		w.heard = decide.Heard[record.Record]{Value: row, At: time.Now()}
	}
	return err == nil
}

// Last returns the row as it was last read or written, and whether any read has been tried.
func (w *Client) Last() (heard decide.Heard[record.Record], asked bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.heard, w.asked
}

// Commit writes next if the row still holds its predecessor. After any error but record.ErrConflict
// the write may have happened, or may happen yet.
func (w *Client) Commit(ctx context.Context, next record.Record) error {
	return w.write(next, func() error { return w.store.commit(ctx, next) })
}

// Seed gives a blank witness its record.
func (w *Client) Seed(ctx context.Context, seed record.Record) error {
	return w.write(seed, func() error { return w.store.seed(ctx, seed) })
}

// Discard blanks the witness, so that nobody builds on a record that is known to be stale.
func (w *Client) Discard(ctx context.Context) error {
	return w.write(record.Record{}, func() error { return w.store.discard(ctx) })
}

// write runs a change after which the row is known.
func (w *Client) write(row record.Record, change func() error) error {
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
