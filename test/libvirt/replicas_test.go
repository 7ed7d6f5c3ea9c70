package libvirt

import (
	"testing"

	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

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
