package e2e

import (
	"testing"

	"pgkeel/test/cluster"
)

// TestNodesAreRebuilt keeps little WAL for a standby, and has a table in a tablespace throughout.
func TestNodesAreRebuilt(t *testing.T) {
	c := runningOrNew(t, patient(littleWAL()))
	c.awaitJob(t, "backup")
	c.tableIn(t, "fast", "/var/lib/pgkeel/fast")
	t.Run("a standby fetches WAL from the archive", c.aStandbyFetchesWAL)
	t.Run("a standby clones when the archive hangs", c.aStandbyClonesWhenTheArchiveHangs)
	t.Run("a rewind fetches WAL from the archive", c.aRewindFetchesWAL)
	t.Run("damaged data is set aside, and tablespaces are cloned", c.damagedDataIsSetAside)
	t.Run("a node above half full clones once", c.aCrowdedNodeClonesOnce)
	t.Run("a copy is kept after a forced promotion", c.aCopyIsKept)
}

// TestDamagedFilesHeal has pgpool's files too.
func TestDamagedFilesHeal(t *testing.T) {
	c := runningOrNew(t, patient(cluster.Vars{"topology": "two-replica"}))
	c.awaitJob(t, "backup")
	t.Run("on a running node", c.everyFileIsDamaged)
	t.Run("at boot", c.filesAreDamagedAtBoot)
	t.Run("the configuration", c.theConfigurationIsDamaged)
}
