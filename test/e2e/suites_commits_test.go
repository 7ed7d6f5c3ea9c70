package e2e

import (
	"testing"

	"pgkeel/test/cluster"
)

// With strict durability a commit waits for as long as a test likes. A quiet log must not blind the library.
func TestCommitsThatWaitForAStandby(t *testing.T) {
	c := lab{cluster.Start(t, cluster.Options{Vars: patient(cluster.Vars{
		"durability":          "strict",
		"postgresql_settings": cluster.Vars{"max_prepared_transactions": 10, "log_min_messages": "error"},
	})})}
	t.Run("the ledger sees rows go", c.theLedgerSeesRowsGo)
	t.Run("nothing ends the wait", c.nothingEndsTheWait)
	t.Run("a fast shutdown ends the wait", c.aFastShutdownEndsTheWait)
	t.Run("a cancelled commit is not lost in a failover", c.aCancelledCommitIsNotLostInAFailover)
	t.Run("a subscription loses nothing", c.aSubscriptionLosesNothing)
	t.Run("a cut-off primary shuts out a waiting client", func(t *testing.T) {
		c.Apply(t, cluster.Vars{"durability": nil})
		c.aCutOffPrimaryShutsOutAWaitingClient(t)
	})
}
