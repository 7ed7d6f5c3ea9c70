package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

// holder returns the one of those nodes that has the endpoint's address.
func (c lab) holder(t *testing.T, among []string) (holder string) {
	t.Helper()
	cluster.Eventually(t, "one node holds the address", func() error {
		var holders []string
		for _, node := range among {
			if c.HoldsAddress(t, node) {
				holders = append(holders, node)
			}
		}
		if len(holders) != 1 {
			return fmt.Errorf("%v hold it", holders)
		}
		holder = holders[0]
		return nil
	})
	return holder
}

// moveAddress gives the node the endpoint's address.
func (c lab) moveAddress(t *testing.T, node string) {
	t.Helper()
	cluster.Eventually(t, node+" holds the address", func() error {
		holder := c.holder(t, c.Nodes())
		if holder == node {
			return nil
		}
		for _, other := range append(except(except(c.Nodes(), node), holder), holder) {
			c.Run(t, other, "sudo systemctl restart pgkeel-keepalived")
		}
		return fmt.Errorf("%s held it", holder)
	})
}

func (c lab) theAddressOutlivesEachHost(t *testing.T) {
	for _, node := range c.Nodes() {
		c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
			step(t, "%s loses power; %s is the primary and %s holds the address", node, before.Primary, c.holder(t, c.Nodes()))
			powerOn := c.powerOff(t, node)
			c.awaitProblem(t, node+" does not answer")
			rows.AwaitWrites(t)
			assert.Equal(t, "false", query(t, c.URI(t, "app", "multi_host"), "SELECT pg_is_in_recovery()::text"))

			step(t, "its return does not move the address")
			holder := c.holder(t, except(c.Nodes(), node))
			powerOn()
			c.WaitHealthy(t)
			assert.Equal(t, holder, c.holder(t, c.Nodes()))
		})
	}
}

func (c lab) theAddressLeavesANodeThatCannotRoute(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		holder := c.holder(t, c.Nodes())
		step(t, "%s holds the address, and its agent is stopped", holder)
		c.Run(t, holder, "sudo systemctl stop pgkeel")
		start := undo(t, func() { c.Run(t, holder, "sudo systemctl start pgkeel") })
		c.holder(t, except(c.Nodes(), holder))
		start()
		assert.Equal(t, before.Epoch, c.WaitHealthy(t).Epoch)

		if holder = c.holder(t, c.Nodes()); holder == before.Primary {
			c.Run(t, holder, "sudo pgkeel switchover")
		}
		primary := c.WaitHealthy(t).Primary
		step(t, "%s holds the address, and can no longer reach PostgreSQL on the primary", holder)
		reconnect := c.drop(t, holder, "output", "ip daddr "+c.Address(primary)+" tcp dport 5432")
		c.awaitDropped(t, holder)
		c.holder(t, except(c.Nodes(), holder))
		rows.AwaitWrites(t)
		reconnect()
	})
}
