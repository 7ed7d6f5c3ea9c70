package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"pgkeel/agent/internal/observe/status"
)

func TestAFaultEndsTheWaitUnlessANodeIsStillComing(t *testing.T) {
	for state, hopeless := range map[string]bool{status.Streaming: true, status.Cloning: false, status.Unreachable: false} {
		p := progress{failingSince: time.Now().Add(-time.Hour)}
		report := status.Report{Faults: []string{"pg2: the last try failed"}}
		report.Nodes = []status.Node{{Name: "pg2", State: state}}
		assert.Equal(t, hopeless, p.hopeless(report, time.Minute), state)
	}
}

func TestAnApplyGivesUpOnlyOnAnOlderReplicaThatStaysBroken(t *testing.T) {
	t.Setenv("OLDER_REPLICAS", "absent,cloning,failing,waiting")
	t.Setenv("ABSENT_REPLICAS", ",absent")
	report := status.Report{Faults: []string{"the disk is full", "no clone"}}
	for name, state := range map[string]string{
		"absent": status.Unreachable, "cloning": status.Cloning, "failing": status.Streaming, "waiting": status.Streaming, "new": "stopped",
	} {
		report.Nodes = append(report.Nodes, status.Node{Name: name, Role: status.Replica, State: state})
	}
	report.Problems = []string{"absent does not answer.", "cloning is cloning.", "failing: the disk is full", "waiting: has to stop.", "new: no clone"}

	spare, start := newSpareReplicas(), time.Now()
	first := spare.excuse(start, report)
	assert.Equal(t, report.Problems[1:], first.Problems)
	assert.Equal(t, []string{"no clone"}, first.Faults)
	later := spare.excuse(start.Add(time.Minute), report)
	assert.Equal(t, report.Problems[3:], later.Problems)
	assert.Contains(t, later.Warnings, "The apply does not wait for the read replica failing. failing: the disk is full")
}
