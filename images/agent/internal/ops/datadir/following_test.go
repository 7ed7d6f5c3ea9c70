package datadir

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFailedRestorePutsTheOldDataBack(t *testing.T) {
	// With this size, the old data stays however full the test's disk is.
	const ampleRoom = -1 << 50
	gone := errors.New("the bucket is gone")
	undone := func(v volume) bool {
		back, err := v.replace(ampleRoom, func() error {
			assert.NoDirExists(t, string(v)+"/data")
			return gone
		})
		require.ErrorIs(t, err, gone)
		return back
	}

	v := volume(t.TempDir())
	put(t, string(v)+"/data/pg_wal/segment", "old")
	assert.True(t, undone(v))
	assert.FileExists(t, string(v)+"/data/pg_wal/segment")
	assert.Empty(t, v.copies(outdated))

	require.NoError(t, v.setAside(outdated, "an earlier try", nil))
	assert.False(t, undone(v), "a copy that may not be whole")

	v, _ = inService(t, "/fast")
	assert.False(t, undone(v), "a copy with a tablespace")
	requireOnly(t, v, outdated, "old")
}
