package loop

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
)

var errBroken = errors.New("broken")

func TestAFailoverFencesThenCommitsThenPromotes(t *testing.T) {
	simulate(t, "pg2", func(t *testing.T, n *node) {
		n.losePrimary()
		assert.Empty(t, n.runFor(2*time.Second), "the detection time is not over")
		assert.Equal(t, []string{"save", "reload", "resume replay", "commit", "save", "reload", "promote"}, n.runFor(time.Minute))
		assert.Equal(t, "pg2", n.row.Primary)
		assert.Equal(t, n.row, n.saved.Record)
	})
}

func TestNothingFollowsAFailedCommit(t *testing.T) {
	for cause, faults := range map[error][]string{
		errBroken:          {"cannot carry out its last step: writing the record: broken"},
		record.ErrConflict: nil, // another writer is no fault
	} {
		simulate(t, "pg2", func(t *testing.T, n *node) {
			n.fail("commit", cause)
			n.losePrimary()
			assert.Equal(t, []string{"save", "reload", "resume replay", "commit"}, slices.Compact(n.runFor(time.Minute)))
			assert.Equal(t, faults, n.faults())

			n.fail("commit", nil)
			assert.Contains(t, n.runFor(time.Minute), "promote")
			assert.Empty(t, n.faults())
		})
	}
}

func TestAFenceThatIsNotOnDiskIsNotReported(t *testing.T) {
	simulate(t, "pg2", func(t *testing.T, n *node) {
		n.fail("save", errBroken)
		n.losePrimary()
		assert.Equal(t, []string{"save"}, slices.Compact(n.runFor(time.Minute)))
		assert.False(t, n.loop.Latest().Statuses["pg2"].State.Fenced())
	})
}

func TestTheLoopAnswersWhileTheDiskHangsAndThenFinishesItsStep(t *testing.T) {
	simulate(t, "pg1", func(t *testing.T, n *node) {
		n.with(func() { n.slow["save"] = time.Minute })
		n.promotePeer()
		assert.Equal(t, []string{"save"}, n.runFor(30*time.Second))
		latest := n.loop.Latest()
		assert.WithinDuration(t, time.Now(), latest.At, time.Second)
		assert.Equal(t, "pg1", latest.View.State.Record.Primary, "a state counts only once it is on disk")
		assert.Equal(t, "pg2", latest.View.Routes.Primary)

		assert.Contains(t, n.runFor(time.Minute), "halt")
		assert.Contains(t, n.runFor(time.Minute), "rewind pg2")
	})
}

func TestAFailedReloadHoldsTheFailoverAndIsRepeated(t *testing.T) {
	simulate(t, "pg2", func(t *testing.T, n *node) {
		n.fail("reload", errBroken)
		n.losePrimary()
		assert.Equal(t, []string{"save", "reload"}, slices.Compact(n.runFor(time.Minute)))
		assert.Contains(t, n.faults(), "cannot load PostgreSQL's configuration: broken")

		n.fail("reload", nil)
		assert.Contains(t, n.runFor(time.Minute), "promote")
	})
}

func TestADeposedPrimaryIsHaltedEvenIfItCannotReload(t *testing.T) {
	simulate(t, "pg1", func(t *testing.T, n *node) {
		n.with(func() { n.errs["reload"], n.rendered = errBroken, report.State{} })
		n.promotePeer()
		assert.Subset(t, n.runFor(time.Second), []string{"reload", "halt"})
	})
}

func TestAServerThatCannotBeReadIsLeftAlone(t *testing.T) {
	simulate(t, "pg2", func(t *testing.T, n *node) {
		n.fail("observe", errBroken)
		assert.Empty(t, n.runFor(time.Minute), "it must not pass for a blank one, and be cloned")
		assert.True(t, n.loop.Latest().Statuses["pg2"].Stuck)
	})
}

func TestAServerThatKeepsDyingIsStartedLessOftenAndReported(t *testing.T) {
	simulate(t, "pg1", func(t *testing.T, n *node) {
		n.with(func() {
			standby := n.peers["pg2"]
			standby.Server.Phase, standby.Server.Streaming = report.Stopped, false
			n.errs["stay up"], n.server.Phase, n.peers["pg2"] = errBroken, report.Stopped, standby
		})
		n.runFor(time.Minute)
		starts := slices.DeleteFunc(n.runFor(time.Minute), func(call string) bool { return call != "start" })
		assert.InDelta(t, 12, len(starts), 1, "one in five seconds")
		require.Len(t, n.faults(), 1)
		assert.Contains(t, n.faults()[0], "PostgreSQL stops right after it starts")
	})
}

func TestTheWitnessDiscardsAStaleRecordOnlyAfterAFreshRead(t *testing.T) {
	simulate(t, "witness", func(t *testing.T, n *node) {
		n.fail("read", errBroken)
		n.promotePeer()
		n.with(func() { n.row = firstRecord })
		assert.NotContains(t, n.runFor(time.Minute), "discard")

		n.fail("read", nil)
		assert.Contains(t, n.runFor(time.Second), "discard")
		assert.NotEmpty(t, n.loop.Latest().View.Seeding)
	})
}

func pause(v decide.View) (decide.Step, error) { return decide.Pause(v, true) }

func TestSubmitReturnsOnceTheViewShowsTheResult(t *testing.T) {
	simulate(t, "pg2", func(t *testing.T, n *node) {
		// Submit tells views apart by their times, and the fake clock moves only while something waits.
		n.with(func() { n.slow["commit"] = time.Millisecond })
		require.NoError(t, n.loop.Submit(t.Context(), pause))
		assert.True(t, n.loop.Latest().View.Paused())
	})
}

func TestAnOrderWaitsForARecordThatIsNotAdoptedYet(t *testing.T) {
	simulate(t, "pg2", func(t *testing.T, n *node) {
		n.with(func() { n.row, n.slow["commit"], n.slow["save"] = n.row.Next(), time.Millisecond, 100*time.Millisecond })
		require.NoError(t, n.loop.Submit(t.Context(), pause))
		assert.True(t, n.loop.Latest().View.Paused())
	})
}

func TestSubmitTriesAgainAfterAConflict(t *testing.T) {
	for cause, tries := range map[error]int{record.ErrConflict: 5, errBroken: 1} {
		simulate(t, "pg2", func(t *testing.T, n *node) {
			n.fail("commit", cause)
			require.ErrorIs(t, n.loop.Submit(t.Context(), pause), cause)
			assert.Equal(t, slices.Repeat([]string{"commit"}, tries), n.runFor(time.Second))
		})
	}
}
