package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Software tells versions apart by checksums. Two trees may build the same agent, but two builds never make the same image.
type Software struct{ Image, Agent string }

// Software returns what a node that is made from the tree's image has to run.
func (tree Tree) Software(t *testing.T) Software {
	t.Helper()
	image, err := os.ReadFile(tree.Image() + ".sha256")
	require.NoError(t, err)
	agent, err := runIn(t.Context(), tree.source, "bash", "-o", "pipefail", "-c",
		`tar --extract --to-stdout --file "$0" ./usr/local/bin/pgkeel | sha256sum`, tree.Image())
	require.NoError(t, err)
	return Software{Image: checksum(string(image)), Agent: checksum(agent)}
}

// Software returns what a local node runs: the image that is mounted under its root, and the program of its agent's process.
func (c *Cluster) Software(t *testing.T, node string) Software {
	t.Helper()
	_, layers, _ := strings.Cut(c.Run(t, node, "findmnt --noheadings --output FS-OPTIONS /"), "lowerdir=")
	image, _, _ := strings.Cut(layers, ",")
	agent := c.Run(t, node, `sudo sha256sum "/proc/$(systemctl show --value --property MainPID pgkeel)/exe"`)
	// modules/local unpacks an image into a folder that is named for its checksum.
	return Software{Image: filepath.Base(image), Agent: checksum(agent)}
}

// checksum takes a line of sha256sum.
func checksum(line string) string {
	sum, _, _ := strings.Cut(line, " ")
	return sum
}
