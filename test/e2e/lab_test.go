package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

// makeUp starts the cluster as the README says.
func (c lab) makeUp(t *testing.T, topology string) {
	t.Helper()
	up := exec.CommandContext(t.Context(), "make", "-C", "../..", "up", "TOPOLOGY="+topology)
	up.Env = append(up.Environ(), "PGKEEL_ENV="+c.Dir())
	output, err := up.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Regexp(t, `(?s)is healthy.*pg3 +\S+ +standby +streaming.*\npsql "`, string(output))

	c.Apply(t, cluster.Vars{"topology": topology})
	assert.Contains(t, c.ApplyOutput, "No changes")
}

// The other tests have connections of their own.
func (c lab) labReachesTheNodes(t *testing.T) {
	c.WaitHealthy(t)
	for _, node := range c.Nodes() {
		name, err := c.Lab("ssh", node, "sudo hostname")
		require.NoError(t, err)
		assert.Equal(t, node+"\n", name)
	}
	status, err := c.Lab("status", "--json")
	require.NoError(t, err)
	assert.Contains(t, status, `"healthy": true`)

	uri, err := c.Lab("uri")
	require.NoError(t, err)
	assert.Equal(t, "app", query(t, strings.TrimSpace(uri), "SELECT current_user"))
}

// It asks pg1 first, if it can.
func (c lab) labTellsTheStatusWithoutANode(t *testing.T) {
	for fault, cure := range map[cluster.Fault]cluster.Fault{
		cluster.PowerOff: cluster.PowerOn, cluster.Freeze: cluster.Thaw, cluster.Isolate: cluster.Heal,
	} {
		c.WaitHealthy(t)
		c.Inject(t, fault, "pg1")
		back := undo(t, func() { c.Inject(t, cure, "pg1") })
		c.awaitProblem(t, "pg1 does not answer")
		status, err := c.Lab("status")
		require.Error(t, err, "its exit code tells that the cluster is not healthy")
		assert.Regexp(t, `pg1 .* unreachable`, status, fault)
		back()
	}
	c.WaitHealthy(t)
}
