package backup

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/agent/internal/model/wal"
)

// pastAStray leaves timeline 1 in segment 5 for timeline 3.
var pastAStray = wal.Log{Timeline: 3, Forks: map[uint32]wal.LSN{1: 0x5000100}}

func TestOnlyTheRecordedPrimariesSegmentsAreOffered(t *testing.T) {
	offered := offer{Log: pastAStray, Last: "000000030000000000000007"}
	for name, want := range map[string]bool{
		"000000010000000000000004": true, "000000030000000000000005": true, "000000030000000000000007": true,
		"000000010000000000000005": false, "000000020000000000000006": false, "000000030000000000000008": false, "00000002.history": false,
	} {
		assert.Equal(t, want, offered.includes(name), name)
		assert.False(t, offer{}.includes(name), name)
	}
}

func TestHistoriesLeadPastAStray(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, writeHistories(dir, pastAStray, 1))
	for name, want := range map[string]map[uint32]wal.LSN{"/00000002.history": {}, "/00000003.history": pastAStray.Forks} {
		text, err := os.ReadFile(dir + name)
		require.NoError(t, err)
		forks, err := wal.ParseHistory(string(text))
		require.NoError(t, err)
		assert.Equal(t, want, forks, name)
	}
}

func TestASourceThatDiedRightAfterAFailover(t *testing.T) {
	backup := set{Label: "first"}
	backup.Archive.Stop, backup.LSN.Stop = "000000010000000000000002", "0/2000100"
	found := describe(map[uint32]timeline{
		1: {Log: wal.Log{Timeline: 1}, last: "000000010000000000000006", stored: 1360, arrivals: []int64{1360, 1000, 1300}},
		3: {Log: pastAStray, recorded: true, stored: 1400},
	}, contents{Backup: []set{backup}})
	assert.Equal(t, "000000010000000000000004", found.Last, "its deposed primary went on beyond the fork")
	assert.Equal(t, "first", found.Backup)
	assert.Equal(t, time.Unix(1400, 0).UTC(), found.Archived)
	assert.Equal(t, 5*time.Minute, found.LongestPause)
}

func TestAnotherMajorVersionIsRefused(t *testing.T) {
	r, held := Repository{stanza: "0badf00d"}, contents{Archive: []struct{ ID, Max string }{{ID: "17-1"}}}
	require.NoError(t, r.checkVersion(held, "17"))
	assert.ErrorContains(t, r.checkVersion(held, "18"), "is from PostgreSQL 17, and this image has 18: use an image with 17")
}
