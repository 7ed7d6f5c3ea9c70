package status

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/model/alert"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/model/wal"
)

// standbyCluster has replayed all that is in the archive, whose last commit is that old.
func standbyCluster(lag time.Duration, change func(report.NodeStatuses)) Report {
	cluster := spec.Spec{
		Name: "spare", RestoreFrom: &spec.RestoreFrom{Name: "orders", Follow: true},
		Nodes: map[string]spec.Node{"pg1": {Kind: "data"}, "pg2": {Kind: "data"}, "witness": {Kind: "witness"}},
	}
	statuses := report.NodeStatuses{"witness": {Following: &report.Following{FollowState: report.FollowState{Joined: true}}}}
	for _, name := range cluster.DataNodes() {
		statuses[name] = report.NodeStatus{
			Report: report.Report{Server: report.Server{SystemID: "7", Phase: report.Running, Standby: true, Log: wal.Log{Timeline: 1}, Replayed: 9 * wal.SegmentSize}},
			Following: &report.Following{
				FollowState: report.FollowState{Joined: true, Stanza: "aaaaaaaa"}, CaughtUp: true, LastCommit: time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC), Lag: lag,
				Source: report.Source{Stanza: "aaaaaaaa", Log: wal.Log{Timeline: 1}, Last: "000000010000000000000008"},
			},
		}
	}
	change(statuses)
	return Summarize(decide.View{Spec: cluster, Name: "witness"}, statuses)
}

func TestAStandbyClusterIsHealthyWithoutAPrimary(t *testing.T) {
	summary := standbyCluster(time.Minute, func(report.NodeStatuses) {})
	assert.Equal(t, ExitHealthy, summary.ExitCode(), summary.Problems)
	assert.Contains(t, summary.Table(), "Standby cluster spare is healthy\nIt follows orders, and has its commits up to 2030-01-31T12:00:00Z (1m0s ago).")

	assert.Equal(t, ExitDegraded, standbyCluster(time.Minute, func(s report.NodeStatuses) { delete(s, "pg1") }).ExitCode())
	assert.Equal(t, ExitDown, standbyCluster(time.Minute, func(s report.NodeStatuses) { delete(s, "pg1"); delete(s, "pg2") }).ExitCode())
}

func TestAStandbyClusterTellsWhyItIsBehind(t *testing.T) {
	silent := standbyCluster(6*time.Minute, func(report.NodeStatuses) {})
	require.Len(t, silent.Alerts, 1)
	assert.Equal(t, alert.BehindSource, silent.Alerts[0].Name)
	assert.Contains(t, silent.Problems[0], "The source has archived nothing newer.")

	cutOff := func(names ...string) Report {
		return standbyCluster(time.Minute, func(s report.NodeStatuses) {
			for _, name := range names {
				s[name].Following.Source.Error = "no route"
			}
		})
	}
	assert.Empty(t, cutOff("pg1").Alerts)
	assert.Equal(t, "stalled", cutOff("pg1").StateOf("pg1"))
	assert.Contains(t, cutOff("pg1", "pg2").Alerts[0].Summary, "is stalled: no route")
}

func TestAPastOutageOfArchivingDoesNotDelayTheAlert(t *testing.T) {
	summary := standbyCluster(6*time.Minute, func(s report.NodeStatuses) { s["pg1"].Following.Source.LongestPause = 6 * time.Hour })
	assert.Len(t, summary.Alerts, 1)
}

func TestTheAlertStandsWhenNoNodeRuns(t *testing.T) {
	alerts := func(change func(pg2 *report.NodeStatus, witness *report.Following)) []alert.Alert {
		return standbyCluster(0, func(s report.NodeStatuses) {
			pg2 := s["pg2"]
			pg2.Server.Phase = report.Starting
			change(&pg2, s["witness"].Following)
			s["pg2"] = pg2
			delete(s, "pg1")
		}).Alerts
	}
	assert.Empty(t, alerts(func(*report.NodeStatus, *report.Following) {}), "a node starts")
	assert.Len(t, alerts(func(pg2 *report.NodeStatus, _ *report.Following) { pg2.Following.Dying = true }), 1)
	assert.Empty(t, alerts(func(pg2 *report.NodeStatus, witness *report.Following) { pg2.Stuck, witness.Joined = true, false }), "a new cluster")

	down := standbyCluster(0, func(s report.NodeStatuses) { delete(s, "pg1"); delete(s, "pg2") })
	require.Len(t, down.Alerts, 1)
	assert.Equal(t, alert.BehindSource, down.Alerts[0].Name)
}
