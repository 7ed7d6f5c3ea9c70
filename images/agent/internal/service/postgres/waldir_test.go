package postgres

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/agent/internal/model/wal"
)

func TestReadAndContinues(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"0000000100000001000000FE":         "",
		"000000030000000200000000":         "",
		"000000040000000200000000.partial": "",
		"00000004.history":                 "a timeline of which no WAL has arrived",
		"00000003.history":                 "1\t1/FE000100\tno recovery target specified\n\n2\t2/28\tno recovery target specified\n",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	log, err := ReadWAL(dir)
	require.NoError(t, err)
	assert.Equal(t, wal.Log{Timeline: 3, Oldest: 0x1FE000000, Forks: map[uint32]wal.LSN{1: 0x1FE000100, 2: 0x200000028}}, log)

	assert.True(t, log.Continues(wal.Position{Timeline: 1, LSN: 0x1FE000100}))
	assert.False(t, log.Continues(wal.Position{Timeline: 1, LSN: 0x1FE000101}))
	assert.True(t, log.Continues(wal.Position{Timeline: 3, LSN: 0x300000000}))
	assert.False(t, log.Continues(wal.Position{Timeline: 4, LSN: 0}))
}

func TestMissingWALFollowsTheHistory(t *testing.T) {
	dir := t.TempDir()
	create := func(name, content string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	create("00000002.history", "1\t0/FF000100\tno recovery target specified\n")
	for _, name := range []string{"0000000100000000000000FE", "0000000100000000000000FF", "000000020000000100000000"} {
		create(name, "")
	}
	_, missing, err := missingWAL(dir, 0xFE000028, 0x100000028)
	require.NoError(t, err)
	assert.Equal(t, []string{"0000000200000000000000FF"}, missing)
}
