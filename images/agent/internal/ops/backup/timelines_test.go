package backup

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"pgkeel/agent/internal/model/wal"
)

func TestARestoreFollowsTheRecordedPrimaries(t *testing.T) {
	segment := func(timeline, number int) string { return fmt.Sprintf("%08X%016X", timeline, number) }
	first := func(last int, stored int64) timeline {
		return timeline{Log: wal.Log{Timeline: 1}, last: segment(1, last), stored: stored}
	}
	// The second timeline forks in segment 5.
	second := func(last string, stored int64, recorded bool) timeline {
		return timeline{Log: wal.Log{Timeline: 2, Forks: map[uint32]wal.LSN{1: 0x5000100}}, last: last, stored: stored, recorded: recorded}
	}
	for name, c := range map[string]struct {
		first, second timeline
		backupIn      int
		timeline      uint32
		last          string
	}{
		"a failover":                           {first(4, 10), second(segment(2, 6), 20, true), 3, 2, segment(2, 6)},
		"one with no segment yet":              {first(4, 30), second("", 20, true), 3, 2, segment(1, 4)},
		"one whose deposed primary went on":    {first(9, 30), second(segment(2, 6), 20, true), 3, 2, segment(2, 6)},
		"an unmarked failover":                 {first(4, 30), second(segment(2, 5), 20, false), 3, 2, segment(2, 5)},
		"one whose deposed primary wrote more": {first(9, 10), second(segment(2, 6), 20, false), 3, 2, segment(2, 6)},
		"one whose deposed primary came back":  {first(5, 30), second(segment(2, 6), 20, false), 3, 2, segment(2, 6)},
		"a stray before the backup":            {first(7, 10), second(segment(2, 9), 20, false), 7, 1, segment(1, 7)},
		"a stray after the backup":             {first(7, 30), second(segment(2, 5), 20, false), 3, 1, segment(1, 7)},
		"a stray with no segment":              {first(5, 30), second("", 20, false), 3, 1, segment(1, 5)},
	} {
		var backup set
		backup.Archive.Stop, backup.LSN.Stop = segment(1, c.backupIn), fmt.Sprintf("0/%X000100", c.backupIn)
		way := chooseLineage(map[uint32]timeline{1: c.first, 2: c.second}, backup)
		assert.Equal(t, c.timeline, way.Timeline, name)
		assert.Equal(t, c.last, way.last, name)
		assert.True(t, way.holds(backup), name)
	}
}
