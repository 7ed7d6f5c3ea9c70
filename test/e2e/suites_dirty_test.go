package e2e

import (
	"testing"

	"pgkeel/test/cluster"
)

// afterItsFirstBackup waits for that backup, whose checkpoint would come between a mark in the WAL and the damage to it.
func afterItsFirstBackup(t *testing.T, vars cluster.Vars) lab {
	t.Helper()
	c := toBreak(t, vars)
	c.awaitJob(t, "backup")
	return c
}

func TestLostWAL(t *testing.T) {
	c := afterItsFirstBackup(t, cluster.Vars{})
	for _, loss := range []struct {
		name string
		walLoss
	}{{"damaged WAL", damagedWAL}, {"a lost tail", lostTail}, {"a rolled-back disk", rolledBackDisk}} {
		t.Run(loss.name+" on a primary that boots first", c.thePrimaryLosesWALAndBootsFirst(loss.walLoss))
		t.Run(loss.name+" on a primary that boots last", c.thePrimaryLosesWALAndBootsLast(loss.walLoss))
		t.Run(loss.name+" on the standby", c.theStandbyLosesWAL(loss.walLoss))
	}
	t.Run("a damaged page header on the primary", c.thePrimaryLosesWALAndBootsFirst(damagedPageHeader))
	t.Run("the standby's unreplayed WAL is damaged", c.theStandbysUnreplayedWALIsDamaged)
	t.Run("a running primary sends damaged WAL", c.aRunningPrimarySendsDamagedWAL)
	t.Run("a deposed primary with damaged WAL rejoins", c.aDeposedPrimaryWithDamagedWALRejoins)
	t.Run("a forced primary leaves the standby its copy", c.aForcedPrimaryLeavesTheStandbyItsCopy)
	t.Run("a standby keeps what a lone primary lost", c.aStandbyKeepsWhatALonePrimaryLost)
}

func TestLostFiles(t *testing.T) {
	c := threeNodesToBreak(t)
	t.Run("the agent's state is lost", c.theAgentsStateIsLost)
	t.Run("the primary's data directory is locked", c.thePrimarysDataDirectoryIsLocked)
	t.Run("the control file is damaged", c.theControlFileIsDamaged)
}

func TestStallsOnThreeNodes(t *testing.T) {
	c := toBreak(t, cluster.Vars{"postgresql_settings": cluster.Vars{
		// With these, a wait that nothing cuts short outlasts the test's patience.
		"max_standby_streaming_delay": "-1", "authentication_timeout": "10min", "synchronous_commit": "remote_apply",
	}})
	t.Run("a query holds no promotion up", c.aQueryHoldsNoPromotionUp)
	t.Run("writable means that commits succeed", c.writableMeansThatCommitsSucceed)
	t.Run("the primary's disk hangs under the address", c.thePrimarysDiskHangsUnderTheAddress)
	t.Run("the standby's disk hangs", c.theStandbysDiskHangs)
	t.Run("the primary's disk turns read-only", c.thePrimarysDiskTurnsReadOnly)
	t.Run("the postmaster is suspended", c.thePostmasterIsSuspended)
	t.Run("the target of a switchover loses power", c.theTargetOfASwitchoverLosesPower)
	t.Run("a shutdown that hangs is ended", c.aShutdownThatHangsIsEnded)
	t.Run("a shutdown by hand that hangs is ended", c.aShutdownByHandThatHangsIsEnded)
	t.Run("the agent dies in a shutdown that hangs", c.theAgentDiesInAShutdownThatHangs)
	t.Run("a node that only clients reach fails its health check", c.aNodeThatOnlyClientsReachFailsItsHealthCheck)
}

func TestStallsOnTwoReplicas(t *testing.T) {
	c := toBreak(t, cluster.Vars{"topology": "two-replica"})
	t.Run("a node in an old epoch holds no failover up", c.aNodeInAnOldEpochHoldsNoFailoverUp)
	t.Run("a standby that does not replay holds no failover up", c.aStandbyThatDoesNotReplayHoldsNoFailoverUp)
	t.Run("unfit standbys leave the sync set", c.unfitStandbysLeaveTheSyncSet)
}

func TestStrain(t *testing.T) {
	c := threeNodesToBreak(t)
	t.Run("packets are lost", c.packetsAreLost)
	t.Run("a slow disk is borne", c.aSlowDiskIsBorne)
	t.Run("a saturated CPU is borne", c.aSaturatedCPUIsBorne)
	t.Run("exhausted connections are borne", c.exhaustedConnectionsAreBorne)
	t.Run("a long checkpoint is borne", c.aLongCheckpointIsBorne)
	t.Run("awkward settings are borne", c.awkwardSettingsAreBorne)
}
