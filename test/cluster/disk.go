package cluster

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// OnDisk runs a bash script as root at the top of the data disk of a local node that is off.
func (c *Cluster) OnDisk(t *testing.T, node, script string) (string, error) {
	t.Helper()
	c.requireUnmounted(t, node)
	// The mount and its loop device end with the namespace, whatever becomes of the test.
	const mounted = `mount -o loop "$1" "$2" && cd "$2" && bash -euo pipefail; code=$?; cd / && umount "$2" && exit $code`
	command := rootCommand(t, "unshare", "--mount", "sh", "-c", mounted, "sh", c.dataDisk(t, node), t.TempDir())
	command.Stdin = strings.NewReader(script)
	output, err := stdoutOf("a script on the disk of "+node, command)
	return strings.TrimSpace(output), err
}

// Snapshot copies a local node's data disk, over any earlier snapshot. The disk must be frozen, or the node off.
// A destroy removes the copy.
func (c *Cluster) Snapshot(t *testing.T, node string) {
	t.Helper()
	disk := c.dataDisk(t, node)
	asRoot(t, "cp", disk, disk+".snapshot")
}

// RollBack puts the snapshot in place of the data disk of a node that is off.
func (c *Cluster) RollBack(t *testing.T, node string) {
	t.Helper()
	c.requireUnmounted(t, node)
	disk := c.dataDisk(t, node)
	asRoot(t, "cp", disk+".snapshot", disk)
}

func (c *Cluster) dataDisk(t *testing.T, node string) string {
	t.Helper()
	require.NotEmpty(t, c.name, "only the disks of a local cluster can be reached")
	require.Contains(t, c.Nodes(), node)
	return localState + "/clusters/" + c.name + "/disks/" + node + ".ext4"
}

func (c *Cluster) requireUnmounted(t *testing.T, node string) {
	t.Helper()
	require.Empty(t, asRoot(t, "losetup", "--associated", c.dataDisk(t, node)), "the disk of %s is in use", node)
}

func rootCommand(t *testing.T, command ...string) *exec.Cmd {
	if os.Geteuid() != 0 {
		command = append([]string{"sudo"}, command...)
	}
	return exec.CommandContext(context.WithoutCancel(t.Context()), command[0], command[1:]...)
}
