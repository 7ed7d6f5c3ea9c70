package e2e

import (
	"maps"
	"testing"

	"pgkeel/test/cluster"
)

func TestPrimaryFaultsOnThreeNodes(t *testing.T) {
	c := threeNodesToBreak(t)
	t.Run("failover and back", c.failoverAndBack)
	t.Run("the ledger sees broken promises", c.theLedgerSeesBrokenPromises)
	c.primaryFaults(t)
	t.Run("a transaction waits for the failover", c.aTransactionWaitsForTheFailover)
	t.Run("the quick profiles fail over", func(t *testing.T) {
		c.skipUnlessOwn(t)
		c.theQuickProfilesFailOver(t)
	})
}

func TestPrimaryFaultsOnTwoReplicas(t *testing.T) {
	c := twoReplicasToBreak(t)
	t.Run("the furthest standby is promoted", c.theFurthestStandbyIsPromoted)
	t.Run("the standby that is ahead is waited for", c.theStandbyThatIsAheadIsWaitedFor)
	c.primaryFaults(t)
}

func (c lab) primaryFaults(t *testing.T) {
	t.Run("the primary crashes", c.thePrimaryCrashes)
	t.Run("only open transactions fail", c.onlyOpenTransactionsFailInAFailover)
	t.Run("the primary is cut off", c.thePrimaryIsCutOff)
	t.Run("the primary is frozen", c.thePrimaryIsFrozen)
	t.Run("the primary's disk fills", c.thePrimarysDiskFills)
	t.Run("the primary's disk hangs", c.thePrimarysDiskHangs)
	t.Run("the old primary rewinds", c.theOldPrimaryRewinds)
	t.Run("the old primary clones when its WAL is gone", c.theOldPrimaryClonesWhenItsWALIsGone)
	t.Run("the old primary returns during a promotion", c.theOldPrimaryReturnsDuringAPromotion)
	t.Run("the primary returns blank", c.thePrimaryReturnsBlank)
	t.Run("a primary that went on alone is waited for", c.aPrimaryThatWentOnAloneIsWaitedFor)
	t.Run("a short cut causes no failover", c.aShortCutCausesNoFailover)
}

func TestHostFaultsOnThreeNodes(t *testing.T) {
	c := threeNodesToBreak(t)
	t.Run("a standby that cannot recover is cloned", c.aStandbyThatCannotRecoverIsCloned)
	t.Run("the witness's repmgrd is revived", c.theWitnessRepmgrdIsRevived)
	t.Run("the address leaves a node that cannot route", c.theAddressLeavesANodeThatCannotRoute)
	c.hostFaults(t)
}

func TestHostFaultsOnTwoReplicas(t *testing.T) {
	c := twoReplicasToBreak(t)
	t.Run("reads spread over the replicas", c.readsSpreadOverTheReplicas)
	t.Run("read_only spreads over the standbys", c.readOnlySpreadsOverTheStandbys)
	t.Run("pgbench runs through both poolers", c.pgbenchRunsThroughBothPoolers)
	t.Run("unfit replicas leave the rotation", c.unfitReplicasLeaveTheRotation)
	c.hostFaults(t)
}

func (c lab) hostFaults(t *testing.T) {
	t.Run("read_only reaches a standby", c.readOnlyReachesAStandby)
	t.Run("the address outlives each host", c.theAddressOutlivesEachHost)
	t.Run("only the replication link breaks", c.onlyTheReplicationLinkBreaks)
	t.Run("a standby stays away while WAL piles up", c.aStandbyStaysAwayWhileWALPilesUp)
	t.Run("the primary restarts without the witness", c.thePrimaryRestartsWithoutTheWitness)
	t.Run("the witness returns blank", c.theWitnessReturnsBlank)
	t.Run("all hosts lose power", c.allHostsLosePower)
	t.Run("daemons are killed", c.daemonsAreKilled)
}

func TestTheOperatorOnThreeNodes(t *testing.T) {
	c := threeNodesToBreak(t)
	t.Run("old habits are safe", c.oldHabitsAreSafe)
	t.Run("scripts/lab tells the status without a node", c.labTellsTheStatusWithoutANode)
	c.operatorCommands(t)
	if c.Var("name") == nil {
		t.Run("other inputs", c.skipUnlessOwn)
		return
	}
	t.Run("strict durability blocks commits", c.strictDurabilityBlocksCommits)
	t.Run("the DBA is told", c.theDBAIsTold)
}

func TestTheOperatorOnTwoReplicas(t *testing.T) {
	c := twoReplicasToBreak(t)
	t.Run("a switchover backs out", c.aSwitchoverBacksOut)
	c.operatorCommands(t)
}

func (c lab) operatorCommands(t *testing.T) {
	t.Run("ten switchovers give no error", c.tenSwitchoversGiveNoError)
	t.Run("a switchover leaves little to pad", c.aSwitchoverLeavesLittleToPad)
	t.Run("a pause holds failover", c.aPauseHoldsFailover)
	t.Run("a forced promotion is the way out", c.aForcedPromotionIsTheWayOut)
}

func (c lab) skipUnlessOwn(t *testing.T) {
	if c.Var("name") == nil {
		t.Skip("the inputs of the cluster in PGKEEL_ENV are not the test's to change")
	}
}

func threeNodesToBreak(t *testing.T) lab {
	t.Helper()
	return toBreak(t, cluster.Vars{})
}

func twoReplicasToBreak(t *testing.T) lab {
	t.Helper()
	vars := awkwardInputs(newSSHKey(t))
	vars["topology"] = "two-replica"
	return toBreak(t, vars)
}

// toBreak starts a cluster that keeps little WAL for a standby, so that a test can outrun it.
func toBreak(t *testing.T, vars cluster.Vars) lab {
	t.Helper()
	little := littleWAL()
	own, _ := vars["postgresql_settings"].(cluster.Vars)
	maps.Copy(little["postgresql_settings"].(cluster.Vars), own)
	maps.Copy(vars, little)
	return runningOrNew(t, vars)
}

func littleWAL() cluster.Vars {
	return cluster.Vars{
		"postgresql_settings": cluster.Vars{"max_slot_wal_keep_size": "96MB", "max_wal_size": "64MB", "min_wal_size": "32MB"},
		"machine":             cluster.Vars{"disk_gb": 2},
	}
}
