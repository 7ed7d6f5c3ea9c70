package report

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/agent/internal/model/action"
)

// The file is a status as the first release sends it, with every field set.
func TestAnOlderAgentsStatusKeepsItsMeaning(t *testing.T) {
	sent, err := os.ReadFile("testdata/format-1.json")
	require.NoError(t, err)
	var status NodeStatus
	require.NoError(t, json.Unmarshal(sent, &status))
	assert.Equal(t, Alive, status.PrimaryLiveness)
	assert.Equal(t, Running, status.Server.Phase)
	assert.Equal(t, action.Barrier, status.Busy)
	assert.Equal(t, action.RepairPages, status.Repair)

	answered, err := json.Marshal(status)
	require.NoError(t, err)
	assert.JSONEq(t, string(sent), string(answered))
}
