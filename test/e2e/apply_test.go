package e2e

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

func (c lab) applyShowsProgressAndNoSecret(t *testing.T) {
	assert.Contains(t, c.ApplyOutput, "witness has booted")
	assert.NotContains(t, c.ApplyOutput, "output suppressed")

	generated, err := pgx.ParseConfig(c.URI(t, "app", "read_write"))
	require.NoError(t, err)
	for _, secret := range []string{generated.Password, "pass;word", "PRIVATE KEY"} {
		assert.NotContains(t, c.ApplyOutput, secret)
	}
}

func aFailedApplyShowsTheNodesOwnWords(t *testing.T) {
	c := cluster.Prepare(t, cluster.Options{Vars: cluster.Vars{
		"databases":            cluster.Vars{"app": cluster.Vars{"owner": "app", "extensions": []string{"no_such_extension"}}},
		"wait_timeout_seconds": 60,
	}})

	step(t, "an extension that does not exist fails the apply, which leads with that")
	require.Error(t, c.TryApply(t, nil))
	assert.Contains(t, strings.Join(strings.Fields(c.ApplyOutput), " "), `Output: The extension "no_such_extension" is not available on pg1`)

	step(t, "a destroy leaves nothing behind")
	c.Destroy(t)
}

func anInterruptedApplyIsDestroyedCleanly(t *testing.T) {
	for moment, cue := range map[string]string{
		"while machines start":           "Powered ",
		"while it waits for the cluster": "pg1 has booted",
	} {
		t.Run(moment, func(t *testing.T) {
			c := cluster.Prepare(t, cluster.Options{})
			c.InterruptApply(t, cue)
			require.NotEmpty(t, c.Traces(t)["process"], "the nodes outlive a Ctrl-C")
			c.Destroy(t)
		})
	}
}
