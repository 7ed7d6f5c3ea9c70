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
