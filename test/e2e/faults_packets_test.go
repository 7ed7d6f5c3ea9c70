package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

// awaitSteadyWrites waits for more rows in a row than get through a lossy link by luck.
func awaitSteadyWrites(t *testing.T, rows *ledger.Ledger) {
	t.Helper()
	const inARow = 250
	since := rows.Report()
	cluster.Eventually(t, "writes are steady", func() error {
		now := rows.Report()
		if now.Unacknowledged() > since.Unacknowledged() {
			since = now
		}
		if run := len(now.Acknowledged) - len(since.Acknowledged); run < inARow {
			return fmt.Errorf("%d rows since the last error, which was: %w", run, now.LastError)
		}
		return nil
	})
}

func (c lab) packetsAreLost(t *testing.T) {
	for _, percent := range []int{30, 50} {
		t.Run(fmt.Sprint(percent, " % on the primary"), func(t *testing.T) {
			c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
				c.moveAddress(t, before.Primary)
				reconnect := c.loseAnyPackets(t, before.Primary, percent)
				c.awaitDropped(t, before.Primary)
				c.fromWitness().awaitSuccessor(t, before.Primary)
				awaitSteadyWrites(t, rows)
				reconnect()
				assert.Equal(t, before.Epoch+1, c.WaitHealthy(t).Epoch)
			})
		})
		t.Run(fmt.Sprint(percent, " % on a standby"), func(t *testing.T) {
			c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
				c.moveAddress(t, before.Sync[0])
				c.writesGoOnWithoutFailover(t, before, rows, c.loseAnyPackets(t, before.Sync[0], percent))
			})
		})
		t.Run(fmt.Sprint(percent, " % between them"), func(t *testing.T) {
			c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
				c.moveAddress(t, before.Sync[0])
				c.writesGoOnWithoutFailover(t, before, rows, c.losePackets(t, before.Sync[0], percent, before.Primary))
			})
		})
	}
}

func (c lab) writesGoOnWithoutFailover(t *testing.T, before cluster.Status, rows *ledger.Ledger, reconnect func()) {
	t.Helper()
	c.awaitDropped(t, before.Sync[0])
	c.awaitDrop(t, before.Sync[0])
	awaitSteadyWrites(t, rows)
	reconnect()
	assert.Equal(t, before.Epoch, c.WaitHealthy(t).Epoch)
}
