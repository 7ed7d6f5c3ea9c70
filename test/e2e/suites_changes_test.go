package e2e

import (
	"testing"

	"pgkeel/test/cluster"
)

func TestApplyAndDestroy(t *testing.T) {
	t.Run("a failed apply shows the node's own words", aFailedApplyShowsTheNodesOwnWords)
	t.Run("an interrupted apply is destroyed cleanly", anInterruptedApplyIsDestroyedCleanly)

	c := lab{cluster.Start(t, cluster.Options{Vars: patient(nil)})}
	t.Run("its name and network are refused to others", c.itsNameAndNetworkAreRefusedToOthers)
	t.Run("a protected OpenTofu cluster runs beside it", c.aProtectedClusterRunsBeside)
}

func TestChangesOfConfiguration(t *testing.T) {
	c := lab{cluster.Start(t, cluster.Options{Vars: patient(nil)})}
	t.Run("bad settings are refused", c.badSettingsAreRefused)
	t.Run("nodes restart in turn", c.nodesRestartInTurn)
	t.Run("checksums go off and on", c.checksumsGoOffAndOn)
	t.Run("passwords rotate", c.passwordsRotate)
	t.Run("certificates rotate", c.certificatesRotate)
	t.Run("the caller brings a CA", c.theCallerBringsACA)
	t.Run("a node that is down catches up", c.aNodeThatIsDownCatchesUp)
	t.Run("newer formats are refused", c.newerFormatsAreRefused)
}

func TestChangesOfMachines(t *testing.T) {
	c := lab{cluster.Start(t, cluster.Options{Vars: patient(cluster.Vars{"machine": cluster.Vars{"disk_gb": 3}})})}
	t.Run("disks grow and do not shrink", c.disksGrowAndDoNotShrink)
	t.Run("pg3 joins", c.pg3Joins)
	t.Run("the catalog follows the inputs", c.theCatalogFollowsTheInputs)
	t.Run("a limit is lowered", c.aLimitIsLowered)
	t.Run("pg3 leaves as primary", c.pg3LeavesAsPrimary)
	t.Run("another major version is refused", c.anotherMajorVersionIsRefused)
	t.Run("a roll is interrupted and resumed", c.aRollIsInterruptedAndResumed)
	t.Run("any node is replaced", c.anyNodeIsReplaced)
}
