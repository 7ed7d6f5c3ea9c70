package e2e

import (
	"testing"

	"pgkeel/test/cluster"
)

// The second name sorts before those of the data nodes, and is no name of a shell variable.
const replicaOne, replicaTwo = "replica1", "bi-2"

func TestReadReplicas(t *testing.T) {
	c := lab{cluster.Start(t, cluster.Options{Vars: cluster.Vars{"topology": "two-replica", "deletion_protection": true}})}
	t.Cleanup(func() { _ = c.TryApply(t, cluster.Vars{"deletion_protection": false}) }) // the destroy tells if this has failed
	if !t.Run("they are added", c.replicasAreAdded) {
		return
	}
	t.Run("they are never promoted", c.replicasAreNeverPromoted)
	t.Run("a slow one gets no reads, and delays no switchover", c.aSlowReplicaDelaysNothing)
	t.Run("one is ahead of the next primary, and one is dead", c.aReplicaIsAheadOfTheNextPrimary)
	t.Run("a dead one delays no restart", c.aDeadReplicaDelaysNoRestart)
	t.Run("a broken one is told of, and fails no apply", c.aBrokenReplicaFailsNoApply)
	t.Run("a damaged one is repaired", c.aReplicaIsRepaired)
	t.Run("one shuts down, and one is rolled", c.replicasGoDownGently)
	t.Run("disks grow though one is full and one is dead", c.disksGrowDespiteBrokenReplicas)
	t.Run("they are removed", c.replicasAreRemoved)
}
