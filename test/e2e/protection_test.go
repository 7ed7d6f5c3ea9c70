package e2e

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

func (c lab) aProtectedClusterRunsBeside(t *testing.T) {
	c.WaitHealthy(t)
	firstRows := ledger.Start(t, c.URI(t, "app", "read_write"))

	step(t, "OpenTofu applies a second cluster, with deletion protection")
	second := cluster.Start(t, cluster.Options{Binary: "tofu", Vars: patient(cluster.Vars{"deletion_protection": true})})
	protected := true
	unprotect := func() {
		if protected {
			protected = false
			second.Apply(t, cluster.Vars{"deletion_protection": false})
		}
	}
	t.Cleanup(unprotect)
	second.RequireEmptyPlan(t)
	secondRows := ledger.Start(t, second.URI(t, "app", "read_write"))

	step(t, "a destroy is refused, and the cluster keeps serving")
	output, err := second.TryDestroy(t)
	require.Error(t, err)
	assert.Contains(t, output, "deletion_protection is on")
	secondRows.AwaitWrites(t)
	second.WaitHealthy(t)

	step(t, "turning the protection off changes no data")
	unprotect()
	secondRows.RequireIntact(t)

	step(t, "the destroy then removes every kind of trace")
	require.ElementsMatch(t, []string{"process", "mount", "loop device", "cgroup", "namespace", "link", "file"},
		slices.Collect(maps.Keys(second.Traces(t))))
	second.Destroy(t)

	step(t, "the first cluster still serves")
	firstRows.AwaitWrites(t)
	firstRows.RequireIntact(t)
}
