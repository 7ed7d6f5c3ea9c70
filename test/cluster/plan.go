package cluster

import (
	"testing"

	"github.com/gruntwork-io/terratest/modules/terraform"
	"github.com/stretchr/testify/require"
)

// Plan returns what an apply would do.
func (c *Cluster) Plan(t *testing.T) *terraform.PlanStruct {
	t.Helper()
	options := *c.terraform
	options.PlanFilePath = c.Path(".terraform/test.tfplan")
	output, err := terraform.PlanE(t, &options)
	require.NoError(t, err, output)
	return terraform.ShowWithStruct(t, &options)
}
