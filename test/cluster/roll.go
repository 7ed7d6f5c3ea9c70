package cluster

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// RollOneNode answers only the first question of scripts/roll with yes. The inputs must have been
// applied, or that question is about them, and more than one machine must be outdated.
func (c *Cluster) RollOneNode(t *testing.T) {
	t.Helper()
	roll := c.roll(t)
	roll.Args = slices.DeleteFunc(roll.Args, func(arg string) bool { return arg == "--yes" })
	roll.Stdin = strings.NewReader("yes\nno\n")
	output, err := roll.CombinedOutput()
	c.ApplyOutput = string(output)
	require.ErrorAs(t, err, new(*exec.ExitError), "the roll did not stop:\n%s", output)

	// The exit code is also that of a failed apply, which would have left something to do.
	c.RequireEmptyPlan(t)
	c.readOutputs(t)
}
