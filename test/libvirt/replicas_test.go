package libvirt

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

func aReadReplicaComesAndGoes(t *testing.T, c *cluster.Cluster) {
	const replica = "replica1"
	rows := ledger.Start(t, c.URI(t, "app", "read_write"))
	c.Apply(t, cluster.Vars{"read_replicas": cluster.Vars{replica: cluster.Vars{}}})
	require.Equal(t, "streaming", c.Status(t).Node(replica).State)

	t.Log("it follows a new primary, and serves read_only")
	c.Run(t, "witness", "sudo pgkeel switchover")
	c.SQL(t, c.WaitHealthy(t).Primary, "\\connect app\nSET ROLE app; CREATE TABLE after_the_switchover AS SELECT")
	uri := c.URI(t, "app", "read_only")
	cluster.Eventually(t, "a read goes to "+replica, func() error {
		conn, err := pgx.Connect(t.Context(), uri)
		if err != nil {
			return err
		}
		defer conn.Close(t.Context())
		var server string
		if err = conn.QueryRow(t.Context(), "SELECT current_setting('cluster_name') FROM after_the_switchover").Scan(&server); err == nil && server != replica {
			err = fmt.Errorf("it went to %s", server)
		}
		return err
	})

	c.Apply(t, cluster.Vars{"read_replicas": cluster.Vars{}})
	require.Contains(t, c.ApplyOutput, replica+" is drained")
	require.Empty(t, c.HypervisorOf(replica))
	rows.AwaitWrites(t)
	rows.RequireIntact(t)
}

// As in state_test.go, the machines do not boot.
func TestTheStateGainsAndLosesReadReplicas(t *testing.T) {
	vars := onTheBridge(cluster.Vars{"floating": false})
	vars["libvirt_uris"] = cluster.Hypervisors
	c := prepareUnbooted(t, "libvirt-spread", vars)
	applyUnbooted(t, c)
	runs := func(nodes ...string) (ids []string) {
		for _, node := range nodes {
			ids = append(ids, c.Virsh(t, "domuuid", node), c.Virsh(t, "domid", node))
		}
		return ids
	}
	core := runs("pg1", "pg2", "witness")

	t.Log("two are added, each on its hypervisor")
	far := cluster.Vars{"address": "192.0.2.112", "hypervisor": "c", "memory_mb": 512}
	c.SetVars(t, cluster.Vars{"read_replicas": cluster.Vars{"near": cluster.Vars{"address": "192.0.2.111", "hypervisor": "a"}, "far-1": far}})
	applyUnbooted(t, c)
	require.Equal(t, []string{"a", "c"}, []string{c.HypervisorOf("near"), c.HypervisorOf("far-1")})
	require.Regexp(t, `Max memory: +524288 KiB`, c.Virsh(t, "dominfo", "far-1"))
	require.Equal(t, core, runs("pg1", "pg2", "witness"))
	all := runs("pg1", "pg2", "witness", "far-1")

	t.Log("a destroy that is refused neither drains nor removes them")
	output, _ := c.TryDestroy(t)
	require.Contains(t, unwrap(output), "deletion_protection is on")
	require.NotContains(t, output, "terraform_data.read_replica[\"near\"]: Destroying")
	require.Equal(t, "a", c.HypervisorOf("near"))

	t.Log("one is removed in spite of the protection, after a try to drain it")
	c.SetVars(t, cluster.Vars{"read_replicas": cluster.Vars{"far-1": far}})
	applyUnbooted(t, c)
	require.Regexp(t, `(?s)near was not drained.*libvirt_domain.node\["near"\]: Destroying`, c.ApplyOutput)
	require.Empty(t, c.HypervisorOf("near"))
	require.NotContains(t, listState(t, c), `"near"`)
	require.Equal(t, all, runs("pg1", "pg2", "witness", "far-1"))
}
