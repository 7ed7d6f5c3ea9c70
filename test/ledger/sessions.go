package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"
)

// refusedPause keeps a session on a standby from flooding that node's log.
const refusedPause = 200 * time.Millisecond

// session writes straight to one node. Unlike the endpoint's client it never gives up on a
// statement, so it is still there when a deposed primary thaws or gets its network back.
type session struct {
	node string
	stop func()

	mutex    sync.Mutex
	receipts []receipt
}

func (s *session) acknowledged() []receipt {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.receipts
}

func (l *Ledger) receipts() (all []receipt) {
	for _, session := range l.sessions {
		all = append(all, session.acknowledged()...)
	}
	return all
}

// receipt is one acknowledged write.
type receipt struct {
	node           string
	number         int64
	timeline       string
	sent, answered time.Time
}

// AlsoStraightTo adds a session for each URI, by node name. It returns once one of them has had a write
// acknowledged, since sessions that cannot log in would never find a rival.
func (l *Ledger) AlsoStraightTo(t *testing.T, uris map[string]string) *Ledger {
	t.Helper()
	for node, uri := range uris {
		ctx, cancel := context.WithCancel(context.Background())
		var running sync.WaitGroup
		s := &session{node: node, stop: func() { cancel(); running.Wait() }}
		l.sessions = append(l.sessions, s)
		first := int64(len(l.sessions)) << rangeBits
		running.Go(func() { s.write(ctx, uri, l.table, first) })
		t.Cleanup(s.stop)
	}
	l.AwaitWritesOn(t, slices.Collect(maps.Keys(uris))...)
	return l
}

// AwaitWritesOn returns once one of those nodes has acknowledged a write that its session sent after the call.
func (l *Ledger) AwaitWritesOn(t *testing.T, nodes ...string) {
	t.Helper()
	for start := time.Now(); l.AcknowledgedSince(start, nodes...) == 0; time.Sleep(Interval) {
		if time.Since(start) > Patience {
			t.Fatalf("writes straight to %v are not being acknowledged", nodes)
		}
	}
}

// AcknowledgedSince counts the writes that were sent straight to those nodes after that time, and acknowledged.
func (l *Ledger) AcknowledgedSince(since time.Time, nodes ...string) (count int) {
	for _, s := range l.sessions {
		for _, r := range s.acknowledged() {
			if r.sent.After(since) && slices.Contains(nodes, r.node) {
				count++
			}
		}
	}
	return count
}

func (s *session) write(ctx context.Context, uri, table string, number int64) {
	for ; ctx.Err() == nil; time.Sleep(refusedPause) {
		connecting, cancel := context.WithTimeout(ctx, Deadline)
		conn, err := connect(connecting, uri)
		cancel()
		if err != nil {
			continue
		}
		for err == nil || isRefusal(err) {
			number++
			r := receipt{node: s.node, number: number, sent: time.Now()}
			insert := fmt.Sprintf("INSERT INTO %s VALUES (%d) RETURNING left(pg_walfile_name(pg_current_wal_lsn()), 8)", table, number)
			// Scan returns only after the commit's answer, with its error if there is one.
			if err = conn.QueryRow(ctx, insert).Scan(&r.timeline); err == nil {
				r.answered = time.Now()
				s.mutex.Lock()
				s.receipts = append(s.receipts, r)
				s.mutex.Unlock()
				time.Sleep(Interval)
			} else {
				time.Sleep(refusedPause)
			}
		}
		conn.hangUp()
	}
}

// rivals finds the nodes that acknowledged a write which was sent after another node had
// acknowledged one on the same timeline or a later one.
func rivals(receipts []receipt) (found []string) {
	type term struct{ node, timeline string }
	began := map[term]time.Time{}
	for _, r := range receipts {
		if first, known := began[term{r.node, r.timeline}]; !known || r.answered.Before(first) {
			began[term{r.node, r.timeline}] = r.answered
		}
	}
	for _, r := range receipts {
		for other, since := range began {
			if other.node != r.node && other.timeline >= r.timeline && r.sent.After(since) {
				found = append(found, fmt.Sprintf("%s acknowledged on timeline %s after %s had on %s", r.node, r.timeline, other.node, other.timeline))
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}
