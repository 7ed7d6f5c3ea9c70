package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

func (c lab) pg3Joins(t *testing.T) {
	c.unnoticed(t, func(before cluster.Status) {
		c.Apply(t, cluster.Vars{"topology": "two-replica"})
		assert.Contains(t, c.Status(t).Sync, "pg3")
		c.awaitReaders(t, "balanced", before.Sync[0], "pg3")
		for from, to := range map[string]string{"pg1": "pg3", "pg3": "witness"} {
			assert.Equal(t, to, c.Run(t, from, "sudo -u postgres ssh -o BatchMode=yes "+to+" hostname"))
		}
	})
}

func (c lab) pg3LeavesAsPrimary(t *testing.T) {
	c.underWrites(t, func(cluster.Status, *ledger.Ledger) {
		step(t, "pg3 stays while it has the only copy of some commits")
		c.Run(t, "witness", "sudo pgkeel switchover --to pg3")
		c.WaitHealthy(t)
		reconnect := c.drop(t, "pg3", "input", "ip saddr "+c.addresses("pg1", "pg2")+" tcp dport 5432")
		c.awaitProblem(t, "No standby is synchronous")
		c.refusedChange(t, cluster.Vars{"topology": "three-node"}, "pg3 may hold the only copy of some commits")
		reconnect()
		before := c.WaitHealthy(t)

		step(t, "it switches over, and goes")
		c.Apply(t, nil)
		assert.Contains(t, c.ApplyOutput, "pg3 is drained")
		assert.Equal(t, before.Epoch+1, c.Status(t).Epoch)
	})
	for _, node := range c.Nodes() {
		assert.Equal(t, strings.Join(c.Nodes(), "\n"), c.SQL(t, node, `\c repmgr`+"\nSELECT node_name FROM repmgr.nodes ORDER BY 1"), node)
		assert.Empty(t, c.SQL(t, node, "SELECT slot_name FROM pg_replication_slots WHERE NOT active"), node)
		assert.NotContains(t, c.Run(t, node, "cat /etc/hosts /etc/ssh/ssh_known_hosts"), "pg3")
	}
	c.RequireEmptyPlan(t)
}
