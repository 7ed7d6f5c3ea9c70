package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

func (c lab) itsNameAndNetworkAreRefusedToOthers(t *testing.T) {
	intruder := cluster.Prepare(t, cluster.Options{})
	ownName := intruder.Var("name")

	step(t, "another state cannot take the name")
	require.Error(t, intruder.TryApply(t, cluster.Vars{"name": c.Var("name")}))
	assert.Contains(t, intruder.ApplyOutput, "already exists on this machine")
	intruder.Destroy(t)

	step(t, "nor the network")
	require.Error(t, intruder.TryApply(t, cluster.Vars{"name": ownName, "network_cidr": c.Var("network_cidr")}))
	assert.Contains(t, intruder.ApplyOutput, "overlaps a route of this machine")
	intruder.Destroy(t)

	step(t, "destroying those attempts has not touched the cluster")
	for _, node := range c.Nodes() {
		assert.Equal(t, node, c.Run(t, node, "hostname"))
	}
}
