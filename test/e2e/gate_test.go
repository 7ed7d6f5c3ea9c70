// Package e2e tests real clusters from outside, one behaviour to a file. This file has the pass over
// the main job that `make test` makes; suites_*_test.go group the rest for `make test-long`.
package e2e

import (
	"testing"

	"pgkeel/test/cluster"
)

func TestThreeNodes(t *testing.T) {
	t.Parallel()
	key := newSSHKey(t)
	inputs := awkwardInputs(key)
	// Once a day, a scheduled backup would be in the way of this test's own.
	inputs["backup"] = cluster.Vars{"schedule": ""}
	c := lab{cluster.Start(t, cluster.Options{Vars: inputs})}
	t.Run("apply shows progress and no secret", c.applyShowsProgressAndNoSecret)
	t.Run("awkward inputs work", func(t *testing.T) { c.awkwardInputsWork(t, key) })
	t.Run("only TLS and SCRAM get in", c.onlyTLSAndSCRAMGetIn)
	t.Run("nodes reach each other and nothing else", c.nodesReachEachOtherAndNothingElse)
	c.awaitJob(t, "backup") // a failover would make the first one fail
	t.Run("failover after replication was cut", c.failoverAfterReplicationWasCut)
	t.Run("a backup is restored", c.aBackupIsRestored)
}

func TestTwoReplicas(t *testing.T) {
	t.Parallel()
	c := lab{cluster.Prepare(t, cluster.Options{Vars: awkwardInputs(newSSHKey(t))})}
	c.makeUp(t, "two-replica")
	t.Run("scripts/lab reaches the nodes", c.labReachesTheNodes)
	t.Run("awkward logins work through pgpool", c.awkwardLoginsWorkThroughPgpool)
	t.Run("both poolers follow a failover", c.bothPoolersFollowAFailover)
	t.Run("a switchover gives no error", c.aSwitchoverGivesNoError)
	t.Run("a setting is reloaded", c.aSettingIsReloaded)
}
