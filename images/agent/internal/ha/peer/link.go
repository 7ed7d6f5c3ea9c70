package peer

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"pgkeel/agent/internal/decide"
)

const (
	// slowAnswer is just under TCP's shortest wait before it sends again.
	slowAnswer = 180 * time.Millisecond
	// handshakeLimit is just under its wait before it sends a SYN again, so a handshake within it has lost nothing.
	handshakeLimit = 900 * time.Millisecond
	// A link is judged by the last rounds of handshakes.
	rounds, handshakesPerRound = 6, 10
)

// link measures the packet loss to one peer. It counts TCP handshakes, which the kernels complete however busy
// the hosts are, and only for a while after an answer was slow.
type link struct {
	address string
	// round is how long one takes.
	round time.Duration

	// suspected gets a value when an answer is slow.
	suspected chan struct{}

	mu    sync.Mutex
	state decide.Link
	// lost has a count for each round, the latest last.
	lost []int
}

func (l *link) suspect() {
	select {
	case l.suspected <- struct{}{}:
	default:
	}
}

// run measures until no answer has been slow for a whole window of rounds.
func (l *link) run(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-l.suspected:
		case <-ctx.Done():
		}
		var measuring sync.WaitGroup
		for left := rounds; left > 0 && ctx.Err() == nil; left-- {
			measuring.Go(func() { l.measure(ctx) })
			time.Sleep(l.round)
			select {
			case <-l.suspected:
				left = rounds
			default:
			}
		}
		measuring.Wait()
		l.mu.Lock()
		l.lost, l.state = nil, decide.Sound
		l.mu.Unlock()
	}
}

func (l *link) measure(ctx context.Context) {
	outcomes := make(chan bool, handshakesPerRound)
	for i := range handshakesPerRound {
		time.AfterFunc(time.Duration(i)*l.round/handshakesPerRound, func() { outcomes <- l.shakeHands(ctx) })
	}
	lost := 0
	for range handshakesPerRound {
		if !<-outcomes {
			lost++
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lost = append(l.lost[max(len(l.lost)-rounds+1, 0):], lost)
	l.state = judge(l.lost, l.state)
}

func (l *link) shakeHands(ctx context.Context) bool {
	conn, err := (&net.Dialer{Timeout: handshakeLimit}).DialContext(ctx, "tcp", l.address)
	if err == nil {
		_ = conn.Close() // nothing was sent
	}
	return err == nil || errors.Is(err, syscall.ECONNREFUSED)
}

func (l *link) judged() decide.Link {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state
}

// judge tells loss from a cut, which spoils at most two rounds in part: the one that it begins in and the one that it ends in.
func judge(lost []int, before decide.Link) decide.Link {
	count := func(among []int, least, most int) int {
		return len(slices.DeleteFunc(slices.Clone(among), func(n int) bool { return n < least || n > most }))
	}
	const some, all = 2, handshakesPerRound
	switch {
	case count(lost, some, all) >= rounds-1 && count(lost, 1, all-1) > 2:
		return decide.Lossy
	case before == decide.Lossy && count(lost, 1, all-1) > 2:
		return decide.Lossy
	case count(lost[max(len(lost)-rounds/2, 0):], 1, all-1) > 0:
		return decide.Shaky
	default:
		return decide.Sound
	}
}
