package wal

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
	log, err := Read(dir)
	require.NoError(t, err)
	assert.Equal(t, Log{Timeline: 3, Oldest: 0x1FE000000, Forks: map[uint32]LSN{1: 0x1FE000100, 2: 0x200000028}}, log)

	assert.True(t, log.Continues(Position{1, 0x1FE000100}))
	assert.False(t, log.Continues(Position{1, 0x1FE000101}))
	assert.True(t, log.Continues(Position{3, 0x300000000}))
	assert.False(t, log.Continues(Position{4, 0}))
}

func TestCheckCompleteFollowsTheHistory(t *testing.T) {
	dir := t.TempDir()
	create := func(name, content string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	create("00000002.history", "1\t0/FF000100\tno recovery target specified\n")
	for _, name := range []string{"0000000100000000000000FE", "0000000100000000000000FF", "000000020000000100000000"} {
		create(name, "")
	}
	require.ErrorContains(t, CheckComplete(dir, 0xFE000028, 0x100000028), "0000000200000000000000FF")

	create("0000000200000000000000FF", "")
	assert.NoError(t, CheckComplete(dir, 0xFE000028, 0x100000028))
}

func TestLSNText(t *testing.T) {
	lsn, err := ParseLSN("16/B374D848")
	require.NoError(t, err)
	assert.Equal(t, LSN(0x16B374D848), lsn)
	assert.Equal(t, "16/B374D848", lsn.String())

	_, err = ParseLSN("")
	assert.ErrorContains(t, err, "no WAL position")
}
