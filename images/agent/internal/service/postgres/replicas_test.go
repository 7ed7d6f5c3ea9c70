package postgres

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"pgkeel/agent/internal/model/spec"
)

func TestReplicasLeaveASenderForEachLogicalSlot(t *testing.T) {
	var c spec.Config
	c.Nodes = map[string]spec.Node{"pg1": {Kind: "data"}, "pg2": {Kind: "data"}, "r1": {Kind: "replica"}, "r2": {Kind: "replica"}, "r3": {Kind: "replica"}}
	has := needs{LogicalSlots: []string{"a", "b", "c"}}
	assert.ErrorContains(t, has.checkReplicas(c, nil), "Raise max_wal_senders by 1")
	c.Settings = map[string]string{"max_wal_senders": "11"}
	assert.NoError(t, has.checkReplicas(c, nil))
}
