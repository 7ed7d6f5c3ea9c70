package datadir

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const table = "/PG_17_202406281/5/16385"

func put(t *testing.T, path, content string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
}

// fill makes a data directory with one tablespace.
func fill(t *testing.T, v volume, location, rows string) {
	put(t, string(v)+"/data/pg_wal/segment", rows)
	put(t, location+table, rows)
	require.NoError(t, os.MkdirAll(string(v)+"/data/pg_tblspc", 0o700))
	require.NoError(t, os.Symlink(location, string(v)+"/data/pg_tblspc/16384"))
}

func inService(t *testing.T, location string) (volume, string) {
	v := volume(t.TempDir())
	fill(t, v, string(v)+location, "old")
	put(t, string(v)+"/data/postmaster.opts", "")
	return v, string(v) + location
}

func requireOnly(t *testing.T, v volume, of fate, rows string) {
	t.Helper()
	require.Len(t, v.copies(of), 1)
	for _, file := range []string{"/data/pg_wal/segment", "/data/pg_tblspc/16384" + table} {
		content, err := os.ReadFile(v.copies(of)[0] + file)
		require.NoError(t, err)
		assert.Equal(t, rows, string(content))
	}
}

func TestAKeptCopyOutlastsEveryTry(t *testing.T) {
	for _, where := range []string{"/fast", "", "/data/inside", "/it's [a]*"} {
		v, location := inService(t, where)
		try := func(to fate) {
			require.NoError(t, v.clearForClone(to, "why", "label", []string{location}))
			requireOnly(t, v, kept, "old")
			assert.NoDirExists(t, string(v)+"/data")
			assert.False(t, inUse(location))
		}
		try(kept)
		try(kept)

		require.NoError(t, v.markCloning([]string{location}))
		put(t, location+table, "a clone that got no further than this")
		try(kept)

		fill(t, v, location, "a whole clone, of which the state does not know")
		put(t, string(v)+"/data/backup_label", "LABEL: label\n")
		try(kept)

		fill(t, v, location, "the data of another day")
		try(damaged)
		require.NoError(t, v.makeRoom(1<<60))
		requireOnly(t, v, kept, "old")
		assert.Empty(t, v.copies(damaged))
	}
}

func TestAnInterruptedMoveIsCompleted(t *testing.T) {
	v, location := inService(t, "/fast")
	require.NoError(t, os.MkdirAll(string(v)+"/kept/then", 0o700))
	require.NoError(t, os.Rename(string(v)+"/data", string(v)+"/kept/then/data"))
	require.NoError(t, v.clearForClone(kept, "why", "label", []string{location}))
	requireOnly(t, v, kept, "old")
}

func TestDataThatHasRunIsNeverTakenForAnUnfinishedClone(t *testing.T) {
	v, location := inService(t, "/fast")
	require.NoError(t, v.markCloning([]string{location}))
	require.NoError(t, v.clearForClone(kept, "why", "label", []string{location}))
	requireOnly(t, v, kept, "old")
}

func TestACloneThatTheFirstReleaseBeganKeepsItsOldData(t *testing.T) {
	v, location := inService(t, "/fast")
	require.NoError(t, os.Rename(string(v)+"/data", string(v)+"/data.old"))
	put(t, string(v)+"/data/backup_label", "LABEL: repmgr base backup\n")
	require.NoError(t, v.clearForClone(kept, "why", "label", []string{location}))
	requireOnly(t, v, kept, "old")
}

func TestOnlyTheLatestDamagedDataStays(t *testing.T) {
	v, location := inService(t, "/fast")
	require.NoError(t, v.clearForClone(damaged, "why", "label", []string{location}))
	fill(t, v, location, "newer")
	time.Sleep(time.Millisecond) // the name of a copy
	require.NoError(t, v.clearForClone(damaged, "why", "label", []string{location}))
	requireOnly(t, v, damaged, "newer")
}

func TestATablespaceWithoutItsLinkIsSetAsideToo(t *testing.T) {
	v, location := inService(t, "/fast")
	require.NoError(t, os.RemoveAll(string(v)+"/data/pg_tblspc"))
	require.NoError(t, v.clearForClone(kept, "why", "label", []string{location}))
	assert.FileExists(t, v.copies(kept)[0]+"/tablespaces/unlinked-0"+table)
}

func TestFetchedWALMustContinueTheNodesOwn(t *testing.T) {
	own, fetched := t.TempDir()+"/segment", t.TempDir()+"/segment"
	put(t, own, "commit 1, and then zeros")
	put(t, fetched, "commit 1, commit 2")
	require.NoError(t, checkContinues(own, fetched, len("commit 1")))
	put(t, fetched, "commit 9, commit 2")
	assert.ErrorContains(t, checkContinues(own, fetched, len("commit 1")), "differs")
}
