package loop

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
)

// beginClone blanks the standby, and gives its clone an hour.
func beginClone(t *testing.T, n *node) {
	n.with(func() { n.server, n.slow["clone pg1"] = report.Server{Phase: report.Stopped}, time.Hour })
	require.Equal(t, []string{"save", "clone pg1"}, n.runFor(time.Second))
	require.True(t, n.saved.Rebuilding, "a crash must not leave half a copy that passes for a complete one")
}

func TestTheLoopGoesOnDuringAClone(t *testing.T) {
	simulate(t, "pg2", func(t *testing.T, n *node) {
		beginClone(t, n)
		var before int
		n.with(func() { before = n.beats })
		assert.Empty(t, n.runFor(time.Minute))
		n.with(func() { assert.Greater(t, n.beats, before) })
		assert.Equal(t, action.Clone, n.loop.Latest().Statuses["pg2"].Busy)

		assert.Equal(t, []string{"save", "save", "start"}, n.runFor(time.Hour))
		assert.False(t, n.saved.Rebuilding)
	})
}

func TestAFailedCloneIsNeverStarted(t *testing.T) {
	simulate(t, "pg2", func(t *testing.T, n *node) {
		beginClone(t, n)
		n.fail("clone pg1", errBroken)
		assert.Equal(t, []string{"save", "clone pg1"}, n.runFor(time.Hour+time.Minute))
		assert.Equal(t, []string{"cannot carry out its last step: clone: broken"}, n.faults())
	})
}

func TestAFailoverEndsACloneOfTheOldPrimary(t *testing.T) {
	simulate(t, "pg2", func(t *testing.T, n *node) {
		beginClone(t, n)
		n.with(func() { n.row = n.row.Next() })
		assert.Equal(t, []string{"save"}, n.runFor(time.Second), "a new version alone is no reason")

		n.with(func() { n.row = n.row.Promoting("pg3", record.Failover) })
		assert.Equal(t, []string{"save", "clone pg1 cancelled"}, n.runFor(time.Second))
		assert.True(t, n.saved.Rebuilding)
	})
}

func TestAFailedRewindCostsACloneOnlyIfItHasTouchedTheData(t *testing.T) {
	for _, untouched := range []bool{true, false} {
		simulate(t, "pg1", func(t *testing.T, n *node) {
			n.with(func() { n.errs["rewind pg2"], n.rewindUntouched = errBroken, untouched })
			n.promotePeer()
			calls := n.runFor(time.Minute)
			assert.Contains(t, calls, "rewind pg2")
			assert.Equal(t, !untouched, slices.Contains(calls, "clone pg2"), calls)
		})
	}
}
