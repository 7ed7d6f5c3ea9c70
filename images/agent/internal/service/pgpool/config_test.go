package pgpool

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"pgkeel/agent/internal/model/spec"
)

func TestWeightsFollowTheRoles(t *testing.T) {
	var c spec.Config
	assert.Equal(t, map[string]int{"pg2": 0, "pg1": 1, "pg3": 1}, weights(c, "pg2", []string{"pg1", "pg3"}))
	assert.Equal(t, map[string]int{"pg2": 1}, weights(c, "pg2", nil))

	c.Pooling = spec.Pooling{PrimaryWeight: 2, ReplicaWeights: map[string]int{"pg1": 0, "pg2": 9, "pg3": 3}}
	assert.Equal(t, map[string]int{"pg2": 2, "pg1": 0, "pg3": 3}, weights(c, "pg2", []string{"pg1", "pg3"}))

	c.Pooling.PrimaryWeight = 0
	assert.Equal(t, map[string]int{"pg2": 1, "pg1": 0}, weights(c, "pg2", []string{"pg1"}), "they never sum to zero")
}
