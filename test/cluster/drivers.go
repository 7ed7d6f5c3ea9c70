package cluster

import (
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// InstallDrivers gets the clients that test/drivers pins, unless they are there.
func InstallDrivers(t *testing.T) {
	t.Helper()
	_, err := runIn(t.Context(), repository(), "scripts/tools", "drivers")
	require.NoError(t, err)
}

// Drivers returns a path in their installation.
func Drivers(path string) string { return filepath.Join(repository(), ".tools", "drivers", path) }

// Enclosure is a network namespace that reaches a local cluster's network and nothing else.
// It is for other projects' tests, some of which dial made-up hosts.
type Enclosure struct{ namespace string }

// Enclose returns one that lasts until the test ends. The cluster's allowed_cidrs must have its whole network.
func (c *Cluster) Enclose(t *testing.T) Enclosure {
	t.Helper()
	namespace, bridge := "pgkeel-"+c.name+"-client", "pgkeel-"+c.name
	asRoot(t, "ip", "netns", "add", namespace)
	t.Cleanup(func() { asRoot(t, "ip", "netns", "delete", namespace) })
	for _, command := range [][]string{
		{namespace, "link", "add", "cluster", "up", "type", "veth", "peer", "name", "client", "netns", bridge},
		{namespace, "address", "add", netip.PrefixFrom(c.inNetwork(250), c.network().Bits()).String(), "dev", "cluster"},
		{namespace, "link", "set", "lo", "up"},
		{bridge, "link", "set", "client", "master", "switch", "up"},
	} {
		asRoot(t, append([]string{"ip", "-netns"}, command...)...)
	}
	return Enclosure{namespace}
}

// Command runs in there as the test's own user. The words are those of env, so variables may come first.
func (e Enclosure) Command(t *testing.T, words ...string) *exec.Cmd {
	return rootCommand(t, slices.Concat([]string{
		"ip", "netns", "exec", e.namespace,
		"setpriv", "--reuid", strconv.Itoa(os.Getuid()), "--regid", strconv.Itoa(os.Getgid()), "--clear-groups", "env",
	}, words)...)
}
