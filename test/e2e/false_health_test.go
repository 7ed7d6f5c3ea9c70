package e2e

import (
	"context"
	"sync"
	"testing"
	"time"

	"pgkeel/test/ledger"
)

// grace is for a client to reconnect to a cluster that has just become healthy.
const grace = 3 * time.Second

// watchForFalseHealth fails the test if any node calls the cluster healthy while the client has been unable to write
// past every limit, and stays so. It asks nothing while rows are acknowledged, and ends with the test.
func (c lab) watchForFalseHealth(t *testing.T, rows *ledger.Ledger) {
	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	for _, node := range c.Nodes() {
		watching.Go(func() {
			if c.claimsFalseHealth(t.Context(), node, rows) {
				t.Errorf("%s: %s calls the cluster healthy, but the client has long been unable to write: %v",
					time.Now().UTC().Format(time.TimeOnly), node, rows.Report().LastError)
			}
		})
	}
}

func (c lab) claimsFalseHealth(ctx context.Context, node string, rows *ledger.Ledger) bool {
	for last, written := rows.Report(), time.Now(); ctx.Err() == nil; time.Sleep(time.Second / 4) {
		if now := rows.Report(); len(now.Acknowledged) > len(last.Acknowledged) {
			last, written = now, time.Now()
		}
		if time.Since(written) < pastEveryLimit {
			continue
		}
		// Its exit code is zero for a healthy cluster alone.
		if _, err := c.SSH(node, "pgkeel status", ""); err != nil {
			time.Sleep(time.Second)
			continue
		}
		claimed := rows.Report()
		time.Sleep(grace)
		// A client that has stopped has no more failures either.
		if now := rows.Report(); len(now.Acknowledged) == len(last.Acknowledged) && now.Unacknowledged() > claimed.Unacknowledged() {
			return true
		}
	}
	return false
}
