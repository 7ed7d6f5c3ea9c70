// Package pace sets how often an agent's loops run.
package pace

import (
	"context"
	"sync"
	"time"
)

const (
	hurriedPoll = 25 * time.Millisecond
	hurryFor    = time.Second
)

// Pace lets an agent's loops idle at rest, and run fast for a moment after anything has changed.
type Pace struct {
	rest time.Duration

	mu      sync.Mutex
	until   time.Time
	hurried chan struct{}
}

// New returns a pace with that pause at rest.
func New(rest time.Duration) *Pace { return &Pace{rest: rest, hurried: make(chan struct{})} }

// Hurry wakes every loop.
func (p *Pace) Hurry() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.until = time.Now().Add(hurryFor)
	close(p.hurried)
	p.hurried = make(chan struct{})
}

// Sustain keeps the loops fast without waking them.
func (p *Pace) Sustain() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.until = time.Now().Add(hurryFor)
}

// Wait pauses a loop, and reports whether it should go on.
func (p *Pace) Wait(ctx context.Context) bool {
	p.mu.Lock()
	pause, hurried := p.rest, p.hurried
	if time.Now().Before(p.until) {
		pause = max(hurriedPoll, p.rest/10) // a patient profile means a slow machine, which haste would choke
	}
	p.mu.Unlock()

	select {
	case <-time.After(pause):
	case <-hurried:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
