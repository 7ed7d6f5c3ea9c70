package status

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/model/job"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
)

func summarize(change func(*record.Record, report.NodeStatuses)) Report {
	rec := record.Record{Version: 4, Epoch: 2, Primary: "pg1", Sync: []string{"pg2"}}
	statuses := report.NodeStatuses{
		"pg1": {Report: report.Report{State: report.State{Admit: true}, FitForReads: []string{"pg2"}, Server: report.Server{
			Phase: report.Running, Flushed: 50000, Required: []string{"pg2"},
			Senders: map[string]report.Sender{"pg2": {Streaming: true, Replayed: 9040}},
		}}},
		"pg2":     {Report: report.Report{Server: report.Server{Phase: report.Running, Standby: true, Streaming: true}}},
		"witness": {Report: report.Report{Server: report.Server{Phase: report.Running}}},
	}
	change(&rec, statuses)
	return Summarize(decide.View{
		Name: "witness", Report: report.Report{State: report.State{Record: rec}}, WitnessRecord: rec, WitnessAnswers: true,
		Spec: spec.Spec{Name: "orders", Nodes: map[string]spec.Node{
			"pg1": {Kind: "data", Address: "10.0.0.11"}, "pg2": {Kind: "data", Address: "10.0.0.12"}, "witness": {Kind: "witness", Address: "10.0.0.20"},
		}},
	}, statuses)
}

func TestAHealthyTable(t *testing.T) {
	summary := summarize(func(*record.Record, report.NodeStatuses) {})
	assert.Equal(t, ExitHealthy, summary.ExitCode())
	assert.Equal(t, `Cluster orders is healthy (epoch 2)

NODE      ADDRESS     ROLE      STATE       SYNC   LAG
pg1       10.0.0.11   primary   serving     -      -
pg2       10.0.0.12   standby   streaming   yes    40 kB
witness   10.0.0.20   witness   ready       -      -
`, summary.Table())
}

func TestAlertsGoByTheLatestRunOnAnyNode(t *testing.T) {
	ran := func(b report.NodeStatuses, node string, at int64, failed bool) {
		reported := b[node]
		reported.Jobs = map[job.Name]job.Outcome{job.Dump: {Started: time.Unix(at, 0), Failed: failed, Summary: "Words."}}
		b[node] = reported
	}
	recovered := summarize(func(_ *record.Record, b report.NodeStatuses) { ran(b, "pg1", 1, true); ran(b, "pg2", 2, false) })
	assert.Empty(t, recovered.Alerts)

	broken := summarize(func(_ *record.Record, b report.NodeStatuses) { ran(b, "pg1", 3, true); ran(b, "pg2", 2, false) })
	assert.Contains(t, broken.Table(), "Alerts:\n  - The last dump failed. Words.")
	assert.True(t, broken.Healthy)
}

func TestUnfinishedWorkIsNamed(t *testing.T) {
	summary := summarize(func(_ *record.Record, statuses report.NodeStatuses) {
		primary := statuses["pg1"]
		primary.Pending = []string{"create roles and databases", "open the backup repository"}
		statuses["pg1"] = primary
	})
	assert.Equal(t, []string{"pg1 is creating roles and databases, and opening the backup repository."}, summary.Problems)
}

func TestExitCodesAndProblems(t *testing.T) {
	paused := summarize(func(rec *record.Record, _ report.NodeStatuses) { rec.Paused = true })
	assert.Equal(t, ExitDegraded, paused.ExitCode())
	assert.Equal(t, []string{PausedProblem}, paused.Problems)

	down := summarize(func(_ *record.Record, statuses report.NodeStatuses) { delete(statuses, "pg1") })
	assert.Equal(t, ExitDown, down.ExitCode())
	assert.Contains(t, down.Problems, "pg1 does not answer.")
	assert.Contains(t, down.AtFault, "pg1")

	blocked := summarize(func(_ *record.Record, statuses report.NodeStatuses) {
		delete(statuses["pg1"].Server.Senders, "pg2")
	})
	assert.Equal(t, ExitDown, blocked.ExitCode(), "a primary whose commits block takes no writes")
}

func TestWritableNeedsACommitThatGotThrough(t *testing.T) {
	summary := summarize(func(_ *record.Record, statuses report.NodeStatuses) {
		primary := statuses["pg1"]
		primary.Unacknowledged, primary.FitForReads = true, nil
		statuses["pg1"] = primary
	})
	assert.False(t, summary.Writable)
	assert.False(t, summary.Healthy)
	assert.Contains(t, summary.Warnings[0], "pg2 is behind in replay")
}
