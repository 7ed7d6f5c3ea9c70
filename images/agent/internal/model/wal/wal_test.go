package wal

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLSNText(t *testing.T) {
	lsn, err := ParseLSN("16/B374D848")
	require.NoError(t, err)
	assert.Equal(t, LSN(0x16B374D848), lsn)
	assert.Equal(t, "16/B374D848", lsn.String())

	_, err = ParseLSN("")
	assert.ErrorContains(t, err, "no WAL position")
}

// The source went from timeline 1 to 2 in segment 0x12, and was restored to a time in segment 4.
func TestALogThatWasRestoredToBeforeAPromotion(t *testing.T) {
	forks, err := ParseHistory("1\t0/120000A0\tno recovery target specified\n\n2\t0/4000100\tbefore 2030-01-31 09:30:00+00\n")
	require.NoError(t, err)
	log := Log{Timeline: 3, Forks: forks}

	assert.Equal(t, LSN(0x4000100), log.Begin())
	assert.True(t, log.Continues(Position{Timeline: 1, LSN: 0x4000100}))
	assert.False(t, log.Continues(Position{Timeline: 1, LSN: 0x4000101}))
	assert.False(t, log.Continues(Position{Timeline: 2, LSN: 0x120000A0}))
	assert.Equal(t, []string{"000000010000000000000003", "000000030000000000000004", "000000030000000000000005"}, log.Segments(0x3000028, 0x5000000))

	log.Timeline, log.Forks[3] = 4, 0x6000000
	assert.Equal(t, LSN(0x6000000), log.Begin())
	assert.True(t, log.Continues(Position{Timeline: 3, LSN: 0x6000000}))
	assert.Equal(t, []string{"000000030000000000000005", "000000040000000000000006"}, log.Segments(0x5000000, 0x6000000))
}
