package aws

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

// The ways out that docs/standby-cluster.md gives for a node that is lost around the cutover.
func TestAStandbyClusterLosesDisksAroundItsCutover(t *testing.T) {
	onlyOnMoto(t)
	s := openSites(t, "two-replica")
	s.standby.Apply(t, cluster.Vars{"restore_from": s.from})
	s.rows.AwaitWrites(t)
	s.source.Run(t, "witness", "sudo pgkeel retire --yes")
	s.standby.AwaitCleanCheck(t, "")

	t.Log("the chosen node loses its disk between the vote and its promotion, and then another is down")
	dataNodes := []string{"pg1", "pg2", "pg3"}
	signalReplay := func(signal string, nodes []string) {
		for _, node := range nodes {
			s.standby.Run(t, node, "sudo pkill -"+signal+" -f '^postgres: .*startup'")
		}
	}
	signalReplay("STOP", dataNodes)
	chosen := beginCutover(t, s.standby)
	wipe(t, s.standby, chosen)
	others := slices.DeleteFunc(dataNodes, func(node string) bool { return node == chosen })
	signalReplay("CONT", others)
	awaitLog(t, s.standby, chosen, "restore:")
	down := others[0]
	s.standby.Inject(t, cluster.PowerOff, down)
	require.Contains(t, s.standby.Run(t, "witness", "sudo pgkeel cutover"), chosen+" is the primary, and takes writes")

	t.Log("the node that was down is replaced, and then failover is automatic")
	wipe(t, s.standby, down)
	s.standby.WaitFor(t, "it is whole", func(status cluster.Status) bool { return status.Healthy && len(status.Sync) == 2 })
	s.rows.RequireIntactAt(t, s.standby.URI(t, "app", "read_write"))
	rows := ledger.Start(t, s.standby.URI(t, "app", "read_write"))
	s.standby.Inject(t, cluster.PowerOff, chosen)
	awaitSuccessor(t, s.standby.SeenFrom("witness"), chosen)
	rows.AwaitWrites(t)
	rows.RequireIntact(t)
	s.standby.Inject(t, cluster.PowerOn, chosen)
}
