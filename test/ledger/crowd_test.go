package ledger

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestEachClientOfACrowdWritesRowsOfItsOwn(t *testing.T) {
	uri, connections := serve(t)
	l := &Ledger{uri: uri, stop: func() {}}
	l.AddCrowd(t, 5, 10*time.Millisecond, Patience).AwaitEveryone(t)
	rows := l.Stop().Acknowledged

	assert.EqualValues(t, 5, connections.Load())
	assert.GreaterOrEqual(t, len(rows), 5)
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(rows))), len(rows), "a number was used twice")
}

func TestAClientOfACrowdDoesNotWaitForItsNextTurnAfterAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &Ledger{uri: "no URI", stop: func() {}}
		const period = time.Minute
		l.AddCrowd(t, 1, period, Deadline)
		time.Sleep(period + 3*retryPause)
		assert.GreaterOrEqual(t, l.Report().Unacknowledged(), 4)
	})
}

func TestHardshipIsTakenOnce(t *testing.T) {
	var c Crowd
	c.note(3*time.Second, 2)
	c.note(time.Second, 1)
	assert.Equal(t, Hardship{3 * time.Second, 3}, c.TakeHardship())
	assert.Zero(t, c.TakeHardship())
}
