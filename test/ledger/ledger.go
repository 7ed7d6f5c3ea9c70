// Package ledger writes numbered rows while a test breaks things, and checks them afterwards.
package ledger

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// A suite on emulated machines raises these.
var (
	// Interval is the time between two rows.
	Interval = 20 * time.Millisecond
	// Deadline is what a client gives each row and each connection attempt. An attempt also gets the URI's connect_timeout for each host but one.
	Deadline = time.Second
	// Patience ends a wait that would never end. It is no claim about how long anything takes.
	Patience = 3 * time.Minute
)

// Report sorts the rows by what the client was told.
type Report struct {
	Acknowledged []int64
	// Failed rows were never sent, or were refused, and must not exist.
	Failed []int64
	// Unknown rows got no answer, and may or may not exist.
	Unknown []int64
	// LongestGap is the longest time between two acknowledgements.
	LongestGap time.Duration
	// LongestGapBegan is the time of the first of those two.
	LongestGapBegan time.Time
	// LastError is the latest reason for a row not being acknowledged.
	LastError error
}

// Unacknowledged counts the rows that failed or got no answer.
func (r Report) Unacknowledged() int { return len(r.Failed) + len(r.Unknown) }

func (r Report) String() string {
	return fmt.Sprintf("%d rows acknowledged, %d failed, %d unknown; longest gap %.2f s",
		len(r.Acknowledged), len(r.Failed), len(r.Unknown), r.LongestGap.Seconds())
}

// Ledger is one client that inserts a row every 20 ms, gives each a second, and reconnects after any error.
type Ledger struct {
	uri   string
	table string
	stop  func()

	mutex            sync.Mutex
	report           Report
	lastAcknowledged time.Time
	sessions         []*session
	demands          *demands
	takesTurns       bool
}

// Start makes a table of its own and returns once rows are being acknowledged.
// The client stops when the test ends, and so before a cluster that was started earlier is destroyed.
func Start(t *testing.T, uri string) *Ledger {
	t.Helper()
	l := &Ledger{uri: uri, table: "ledger_" + strings.ToLower(rand.Text())}

	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	conn, err := connect(ctx, uri)
	require.NoError(t, err)
	defer conn.hangUp()
	_, err = conn.Exec(ctx, "CREATE TABLE "+l.table+" (number bigint PRIMARY KEY)")
	require.NoError(t, err)

	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		l.write(stopping)
	}()
	l.stop = sync.OnceFunc(func() {
		close(stopping)
		<-stopped
	})
	t.Cleanup(l.stop)
	l.AwaitWrites(t)
	return l
}

// AwaitWrites returns once 25 more rows have been acknowledged.
func (l *Ledger) AwaitWrites(t *testing.T) {
	t.Helper()
	goal := len(l.Report().Acknowledged) + 25
	for start := time.Now(); len(l.Report().Acknowledged) < goal; time.Sleep(Interval) {
		if time.Since(start) > Patience {
			t.Fatalf("writes are not being acknowledged: %v", l.Report().LastError)
		}
	}
}

// Report returns the account so far.
func (l *Ledger) Report() Report {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.report
}

// ForgetGap has the longest gap count from the latest acknowledgement on.
func (l *Ledger) ForgetGap() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.report.LongestGap = 0
}

// Stop waits for the row under way, and returns the final account.
func (l *Ledger) Stop() Report {
	l.stop()
	for _, session := range l.sessions {
		session.stop()
	}
	if l.demands != nil {
		l.demands.stop()
	}
	return l.Report()
}

// Findings are the broken promises.
type Findings struct {
	// Lost rows were acknowledged, and do not exist.
	Lost []int64
	// Phantom rows exist, although their insert failed.
	Phantom []int64
	// Rivals describes the times that two nodes both acknowledged.
	Rivals []string
	// Torn rows do not exist, although another row of their transaction does.
	Torn []int64
	// Vanished rows were read on a primary, and do not exist.
	Vanished []int64
}

// RequireIntact stops the clients, and fails if there are any findings.
func (l *Ledger) RequireIntact(t *testing.T) {
	t.Helper()
	require.Equal(t, Findings{}, l.Audit(t))
}

// Audit stops the clients, and holds what they were told against the table.
func (l *Ledger) Audit(t *testing.T) Findings {
	t.Helper()
	report := l.Stop()
	receipts := l.receipts()
	for _, receipt := range receipts {
		report.Acknowledged = append(report.Acknowledged, receipt.number)
	}

	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	conn, err := connect(ctx, l.uri)
	require.NoError(t, err)
	defer conn.hangUp()
	rows, err := conn.Query(ctx, "SELECT number FROM "+l.table+" ORDER BY number")
	require.NoError(t, err)
	stored, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	require.NoError(t, err)

	var findings Findings
	if !l.takesTurns {
		findings.Rivals = rivals(receipts)
	}
	if d := l.demands; d != nil {
		report.Acknowledged, report.Failed = slices.Concat(report.Acknowledged, d.told[acknowledged]), slices.Concat(report.Failed, d.told[failed])
		findings.Torn, findings.Vanished = d.compare(stored)
	}
	findings.Lost, findings.Phantom = report.compare(stored)
	return findings
}

// compare takes the stored rows in order.
func (r Report) compare(stored []int64) (lost, phantom []int64) {
	for _, number := range r.Failed {
		if _, found := slices.BinarySearch(stored, number); found {
			phantom = append(phantom, number)
		}
	}
	return missing(r.Acknowledged, stored), phantom
}

func missing(numbers, stored []int64) (gone []int64) {
	for _, number := range numbers {
		if _, found := slices.BinarySearch(stored, number); !found {
			gone = append(gone, number)
		}
	}
	return gone
}

func (l *Ledger) write(stopping <-chan struct{}) {
	client := client{uri: l.uri}
	defer client.disconnect()
	ticker := time.NewTicker(Interval)
	defer ticker.Stop()
	for number := int64(1); ; number++ {
		select {
		case <-stopping:
			return
		case <-ticker.C:
			result, err := client.exec(fmt.Sprintf("INSERT INTO %s VALUES (%d)", l.table, number))
			l.record(number, result, err, time.Now())
		}
	}
}

func (l *Ledger) record(number int64, result outcome, err error, now time.Time) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	switch result {
	case acknowledged:
		l.report.Acknowledged = append(l.report.Acknowledged, number)
		if gap := now.Sub(l.lastAcknowledged); !l.lastAcknowledged.IsZero() && gap > l.report.LongestGap {
			l.report.LongestGap, l.report.LongestGapBegan = gap, l.lastAcknowledged
		}
		l.lastAcknowledged = now
	case failed:
		l.report.Failed, l.report.LastError = append(l.report.Failed, number), err
	case unknown:
		l.report.Unknown, l.report.LastError = append(l.report.Unknown, number), err
	}
}
