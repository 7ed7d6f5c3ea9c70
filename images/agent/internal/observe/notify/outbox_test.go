package notify

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/model/alert"
	"pgkeel/agent/internal/model/event"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
)

func viewOf(name string, rec record.Record) decide.View {
	leading := rec.Primary == name
	return decide.View{
		Name: name,
		Spec: spec.Spec{Nodes: map[string]spec.Node{"pg1": {Kind: "data"}, "pg2": {Kind: "data"}, "witness": {Kind: "witness"}}},
		Report: report.Report{
			PrimaryLiveness: report.Alive, State: report.State{Record: rec},
			Server: report.Server{Phase: report.Running, Standby: !leading, Streaming: !leading},
		},
	}
}

func kinds(o *Outbox) (queued []event.Kind) {
	for _, e := range o.content.Queues["pager"] {
		queued = append(queued, e.Kind)
	}
	return queued
}

func TestEachNodeTellsOfItsOwnRole(t *testing.T) {
	story := []record.Record{
		{Epoch: 1, Primary: "pg1"},
		{Epoch: 1, Primary: "pg1", Sync: []string{"pg2"}},
		{Epoch: 1, Primary: "pg1"},
		{Epoch: 1, Primary: "pg1", Sync: []string{"pg2"}},
		{Epoch: 2, Primary: "pg2", Cause: record.Failover},
		{Epoch: 2, Primary: "pg2", Cause: record.Failover, Sync: []string{"pg1"}},
	}
	for name, want := range map[string][]event.Kind{"pg1": {event.SyncLost, event.SyncRestored, event.Rejoin}, "pg2": {event.Failover, event.SyncRestored}, "witness": nil} {
		path := filepath.Join(t.TempDir(), "outbox.json")
		var outbox *Outbox
		for _, rec := range story {
			outbox = Open(path, map[string]Channel{"pager": nil}, time.Minute) // a restart at every step changes nothing
			outbox.Observe(time.Now(), viewOf(name, rec), nil)
			outbox.Observe(time.Now(), viewOf(name, rec), nil)
		}
		assert.Equal(t, want, kinds(outbox), name)
	}
}

func TestAHumanIsCalledOnceAndByOneNode(t *testing.T) {
	statuses := report.NodeStatuses{"witness": {}, "pg2": {Stuck: true, Why: "pg1 is lost"}}
	for name, want := range map[string][]event.Kind{"witness": {event.Waiting}, "pg2": nil} {
		outbox := Open(filepath.Join(t.TempDir(), "outbox.json"), map[string]Channel{"pager": nil}, time.Minute)
		view, start := viewOf(name, record.Record{Epoch: 1, Primary: "pg1"}), time.Now()
		outbox.Observe(start, view, statuses)
		outbox.Observe(start.Add(time.Second), view, statuses)
		require.Empty(t, kinds(outbox))
		outbox.Observe(start.Add(time.Minute), view, statuses)
		outbox.Observe(start.Add(time.Hour), view, statuses)
		assert.Equal(t, want, kinds(outbox), name)
	}
}

func TestABrokenReplicaHidesNoCallForAHuman(t *testing.T) {
	outbox := Open(filepath.Join(t.TempDir(), "outbox.json"), map[string]Channel{"pager": nil}, time.Minute)
	view, start := viewOf("witness", record.Record{Epoch: 1, Primary: "pg1"}), time.Now()
	view.Spec.Nodes["bi"] = spec.Node{Kind: "replica"}
	statuses := report.NodeStatuses{"witness": {}, "bi": {Faults: []string{"no space left on device"}}}
	outbox.Observe(start, view, statuses)
	outbox.Observe(start.Add(time.Hour), view, statuses)
	assert.Empty(t, kinds(outbox))

	statuses["pg2"] = report.NodeStatus{Stuck: true, Why: "pg1 is lost"}
	outbox.Observe(start.Add(2*time.Hour), view, statuses)
	outbox.Observe(start.Add(3*time.Hour), view, statuses)
	require.Equal(t, []event.Kind{event.Waiting}, kinds(outbox))
	assert.Contains(t, outbox.content.Queues["pager"][0].Summary, "pg1 is lost")
}

func TestANodesAlertIsToldOnce(t *testing.T) {
	outbox := Open(filepath.Join(t.TempDir(), "outbox.json"), map[string]Channel{"pager": nil}, time.Minute)
	view := viewOf("witness", record.Record{Epoch: 1, Primary: "pg1"})
	kept := report.NodeStatus{Alerts: []alert.Alert{{Name: alert.CopyKept}}}
	for i, look := range []struct {
		statuses report.NodeStatuses
		told     int
	}{
		{report.NodeStatuses{"witness": {}, "pg2": kept}, 1},
		{report.NodeStatuses{"witness": {}}, 1},
		{report.NodeStatuses{"witness": {}, "pg2": kept}, 1},
		{report.NodeStatuses{"witness": {}, "pg2": kept, "pg1": kept}, 2},
		{report.NodeStatuses{"witness": {}, "pg2": {}}, 2},
		{report.NodeStatuses{"witness": {}, "pg2": kept}, 3},
	} {
		outbox.Observe(time.Now(), view, look.statuses)
		require.Len(t, kinds(outbox), look.told, "look %d", i)
	}
}

func TestBlockedCommitsAreToldOfOnlyIfTheyLast(t *testing.T) {
	outbox := Open(filepath.Join(t.TempDir(), "outbox.json"), map[string]Channel{"pager": nil}, time.Minute)
	view, start := viewOf("witness", record.Record{Epoch: 1, Primary: "pg1"}), time.Now()
	statuses := report.NodeStatuses{"witness": {}, "pg1": {Report: report.Report{
		State: report.State{Admit: true}, Server: report.Server{Phase: report.Running, Required: []string{"pg2"}},
	}}}
	outbox.Observe(start, view, statuses)
	outbox.Observe(start.Add(time.Second), view, statuses)
	require.Empty(t, kinds(outbox))
	outbox.Observe(start.Add(time.Minute), view, statuses)
	outbox.Observe(start.Add(time.Hour), view, statuses)
	assert.Equal(t, []event.Kind{"not_writable"}, kinds(outbox))
}

func TestAReadReplicaIsLostOnlyIfItHasStreamedAndStaysAway(t *testing.T) {
	outbox := Open(filepath.Join(t.TempDir(), "outbox.json"), map[string]Channel{"pager": nil}, time.Hour)
	view, now := viewOf("witness", record.Record{Epoch: 1, Primary: "pg1"}), time.Now()
	view.Spec.Nodes["bi"] = spec.Node{Kind: "replica"}
	primary := report.NodeStatus{Report: report.Report{
		State: report.State{Admit: true}, Server: report.Server{Phase: report.Running, Senders: map[string]report.Sender{"bi": {Streaming: true}}},
	}}
	away := report.NodeStatuses{"witness": {}, "pg1": primary}
	streaming := report.NodeStatuses{"witness": {}, "pg1": primary, "bi": {Report: viewOf("bi", view.State.Record).Report}}
	noPrimary := report.NodeStatuses{"witness": {}}
	// A minute passes between two looks.
	for i, look := range []struct {
		statuses report.NodeStatuses
		told     int
	}{{away, 0}, {away, 0}, {streaming, 0}, {away, 0}, {streaming, 0}, {noPrimary, 0}, {noPrimary, 0}, {away, 0}, {away, 1}, {away, 1}, {streaming, 2}} {
		outbox.Observe(now.Add(time.Duration(i)*time.Minute), view, look.statuses)
		require.Len(t, kinds(outbox), look.told, "look %d", i)
	}
	assert.Equal(t, []event.Kind{event.ReplicaLost, event.ReplicaRestored}, kinds(outbox))
}

func TestAnEventStaysUntilItIsDelivered(t *testing.T) {
	failure := errors.New("the pager is off")
	outbox := Open(filepath.Join(t.TempDir(), "outbox.json"), map[string]Channel{"pager": func(context.Context, event.Event) error { return failure }}, time.Minute)
	outbox.Observe(time.Now(), viewOf("pg2", record.Record{Epoch: 2, Primary: "pg2", Cause: record.Switchover}), nil)

	require.False(t, outbox.sendNext(t.Context(), "pager"))
	assert.Equal(t, []string{"1 event(s) wait for pager: the pager is off"}, outbox.Undelivered())

	failure = nil
	require.True(t, outbox.sendNext(t.Context(), "pager"))
	assert.Empty(t, kinds(outbox))
	assert.Empty(t, outbox.Undelivered())
}

func TestTheWebhookTakesNoRedirectAndNeverShowsItsURL(t *testing.T) {
	server := httptest.NewServer(http.RedirectHandler("/login", http.StatusFound))
	send := webhook(server.URL+"/s3cret", nil)
	require.ErrorContains(t, send(t.Context(), event.Event{}), "302")

	server.Close()
	err := send(t.Context(), event.Event{})
	require.ErrorContains(t, err, "refused")
	assert.NotContains(t, err.Error(), "s3cret")
}
