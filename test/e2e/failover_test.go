package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"pgkeel/test/scenario"
)

func (c lab) failoverAndBack(t *testing.T) {
	first := c.WaitHealthy(t).Primary

	scenario.LosePrimary(t, c.Cluster, func(string) {})
	scenario.LosePrimary(t, c.Cluster, func(string) {})

	step(t, "%s is the primary again", first)
	require.Equal(t, first, c.Status(t).Primary)
}

// Cutting client and standby off at the same instant would hide the loss of commits that were never replicated.
func (c lab) failoverAfterReplicationWasCut(t *testing.T) {
	scenario.LosePrimary(t, c.Cluster, func(primary string) {
		// Or else, on a slow machine, it drops the standby before it loses power, and there is rightly no failover.
		step(t, "%s can no longer write the record", primary)
		c.Run(t, primary, "sudo nft 'table ip record { chain output { type filter hook output priority filter; ip daddr "+
			c.Address("witness")+" tcp dport 5432 drop; }; }'")

		step(t, "replication is cut half a second early, while clients still reach %s", primary)
		// Only this one connection: the standby's host may also run the pooler that the client uses.
		standby := c.SQL(t, primary, "SELECT format('ip daddr %s tcp dport %s', host(client_addr), client_port) FROM pg_stat_replication")
		c.drop(t, primary, "output", standby)
		time.Sleep(500 * time.Millisecond)
		c.awaitDropped(t, primary)
	})
}
