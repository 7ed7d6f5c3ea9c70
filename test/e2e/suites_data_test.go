package e2e

import (
	"testing"

	"pgkeel/test/cluster"
)

const passphrase = `it's a "pass" = phrase; #1 ${x} \n`

// TestBackupsAndRestores has a source, and a cluster that is restored from it.
func TestBackupsAndRestores(t *testing.T) {
	source := lab{cluster.Start(t, cluster.Options{Vars: patient(cluster.Vars{
		"backup": cluster.Vars{"passphrase": passphrase}, "machine": cluster.Vars{"disk_gb": 2},
	})})}
	t.Run("the first backup comes unasked, and is encrypted", source.theFirstBackupIsEncrypted)

	const everyMinute = "* * * * *"
	restored := lab{cluster.Prepare(t, cluster.Options{Vars: patient(cluster.Vars{
		"backup": cluster.Vars{"drill_schedule": everyMinute}, "maintenance": cluster.Vars{"verify_schedule": everyMinute, "dump_schedule": everyMinute},
	})})}
	if t.Run("a dropped table is restored from across a failover", func(t *testing.T) { source.aDroppedTableIsRestored(t, restored) }) {
		t.Run("a workload is replayed", func(t *testing.T) { source.aWorkloadIsReplayed(t, restored) })
		t.Run("a drill comes on schedule", restored.aDrillComesOnSchedule)
		t.Run("a dump and a verify come on schedule", restored.aDumpAndAVerifyComeOnSchedule)
		t.Run("backups outlive a destroy", restored.backupsOutliveADestroy)
		restored.Destroy(t)
	}
	t.Run("a dead repository does not fill the disk", source.aDeadRepositoryDoesNotFillTheDisk)
	t.Run("a drill finds a gap in the archive", source.aDrillFindsAGap)
	t.Run("a backup does not mind a busy archiver", source.aBackupDoesNotMindABusyArchiver)
}

func TestTheRepositoryChanges(t *testing.T) {
	c := lab{cluster.Start(t, cluster.Options{Vars: patient(cluster.Vars{"machine": cluster.Vars{"disk_gb": 2}})})}
	c.awaitJob(t, "backup")
	c.inApp(t, createOrders, addOrders)
	t.Run("its disk grows", c.theBackupDiskGrows)
	t.Run("it hangs", c.aHungRepositoryIsToldOf)
	t.Run("backups go off and on again", c.backupsGoOffAndOn)
	t.Run("a backup follows a promotion at once", c.aBackupFollowsAPromotionAtOnce)
	t.Run("a new passphrase begins a new stanza", c.aNewPassphraseBeginsANewStanza)
}

func TestTheDBAsTools(t *testing.T) {
	c := lab{cluster.Running(t)}
	if c.Cluster == nil {
		c.Cluster = cluster.Start(t, cluster.Options{Source: sourceInGit(t), Vars: patient(nil)})
		c.awaitJob(t, "backup")
		t.Run("foreign data outlives a failover", c.foreignDataOutlivesAFailover)
	}
	t.Run("a dump outlasts replay, and restores", c.aDumpOutlastsReplayAndRestores)
	t.Run("verify raises no false alarm", c.verifyRaisesNoFalseAlarm)
	t.Run("damage is repaired", c.damageIsRepaired)
	t.Run("repair refuses without a clean copy", c.repairRefusesWithoutACleanCopy)
	t.Run("a standby dies of damage", c.aStandbyDiesOfDamage)
	t.Run("nodes that cannot serve are rebuilt", c.nodesThatCannotServeAreRebuilt)
}
