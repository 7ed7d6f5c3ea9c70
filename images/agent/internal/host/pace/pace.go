// Package pace sets how often an agent's loops run.
package pace

import (
	"context"
	"iter"
	"sync"
	"time"
)

const (
	hurriedPoll = 25 * time.Millisecond
	hurryFor    = time.Second
)

var origin = time.Now()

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

// Turns yields at once and then after each pause, until the context ends. A Hurry during a turn skips the pause after it.
func (p *Pace) Turns(ctx context.Context) iter.Seq[time.Time] {
	return func(yield func(time.Time) bool) {
		for ctx.Err() == nil {
			p.mu.Lock()
			hurried := p.hurried
			p.mu.Unlock()
			if !yield(time.Now()) {
				return
			}
			select {
			case <-time.After(p.pause()):
			case <-hurried:
			case <-ctx.Done():
			}
		}
	}
}

func (p *Pace) pause() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Now().Before(p.until) {
		return max(hurriedPoll, p.rest/10) // a patient profile means a slow machine, which haste would choke
	}
	return untilNext(time.Now(), p.rest)
}

// Every yields at once and then once in each period, until the context ends. No pause is shorter than half of that.
func Every(ctx context.Context, period time.Duration) iter.Seq[time.Time] {
	return func(yield func(time.Time) bool) {
		for ctx.Err() == nil && yield(time.Now()) {
			select {
			case <-time.After(period/2 + untilNext(time.Now().Add(period/2), period)):
			case <-ctx.Done():
			}
		}
	}
}

// untilNext has all loops wake together. At rest, waking costs more than their work.
func untilNext(from time.Time, period time.Duration) time.Duration {
	return period - from.Sub(origin)%period
}
