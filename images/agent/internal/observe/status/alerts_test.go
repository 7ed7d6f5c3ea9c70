package status

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"pgkeel/agent/internal/model/alert"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
)

func TestANodesAlertIsAProblemOnlyIfItSaysSo(t *testing.T) {
	for unhealthy, section := range map[bool]string{true: "Problems", false: "Alerts"} {
		summary := summarize(func(_ *record.Record, statuses report.NodeStatuses) {
			standby := statuses["pg2"]
			standby.Alerts = []alert.Alert{{Name: alert.CopyKept, Summary: "It is so.", Action: "Do this.", Unhealthy: unhealthy}}
			statuses["pg2"] = standby
		})
		assert.Equal(t, !unhealthy, summary.Healthy)
		assert.Equal(t, "pg2", summary.Alerts[0].Node)
		assert.Contains(t, summary.Table(), section+":\n  - It is so. Do this.\n")
	}
}

func TestBlockedCommitsAreAProblem(t *testing.T) {
	summary := summarize(func(_ *record.Record, statuses report.NodeStatuses) {
		primary := statuses["pg1"]
		primary.Server = report.Server{Phase: report.Running, Required: []string{"pg2"}}
		statuses["pg1"] = primary
	})
	assert.Equal(t, alert.NotWritable, summary.Alerts[0].Name)
	assert.Contains(t, summary.Problems, summary.Alerts[0].Summary)
}
