package supervise

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyAnUnbrokenFreezeIsCured(t *testing.T) {
	s, start := supervisor{node: "pg1"}, time.Now()
	frozen := []fault{{subject: "repmgrd", state: "frozen", patience: 15 * time.Second, cure: func(context.Context) error { return nil }}}
	for _, look := range []struct {
		second, alerts, due int
		faults              []fault
	}{{0, 0, 0, frozen}, {14, 1, 0, frozen}, {15, 0, 0, nil}, {16, 0, 0, frozen}, {30, 1, 0, frozen}, {31, 1, 1, frozen}} {
		alerts, due := s.judge(start.Add(time.Duration(look.second)*time.Second), look.faults)
		assert.Equal(t, []int{look.alerts, look.due}, []int{len(alerts), len(due)}, "second %d", look.second)
	}
}

func TestACureIsToldOfForAWhileAndIsNoProblem(t *testing.T) {
	now := time.Now()
	s := supervisor{node: "pg1", cured: map[string]cured{"keepalived": {"stopped", now}}}
	alerts, _ := s.judge(now.Add(remembered), nil)
	require.Len(t, alerts, 1)
	assert.False(t, alerts[0].Unhealthy)
	alerts, _ = s.judge(now.Add(remembered+time.Second), nil)
	assert.Empty(t, alerts)
}
