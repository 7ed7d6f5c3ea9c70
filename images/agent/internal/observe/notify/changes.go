package notify

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/model/alert"
	"pgkeel/agent/internal/model/event"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/observe/status"
)

// announced is what a node has seen of the cluster so far. Events are its differences from the view,
// so an agent that is killed in the middle of a failover still tells of it afterwards.
type announced struct {
	Epoch   uint64   `json:"epoch"`
	Primary string   `json:"primary"`
	Sync    []string `json:"sync"`
	// Formed is set once all standbys have been synchronous. A cluster's birth is no event.
	Formed bool `json:"formed"`
	// Away is set from when this node is deposed or rebuilt until it streams again.
	Away    bool `json:"away"`
	Waiting bool `json:"waiting"`
	// Alerts are those that stood at the last look, as "name" or "name@node".
	Alerts []string `json:"alerts,omitempty"`
	// Replicas has the read replicas that have ever streamed, and false for those that are lost.
	Replicas map[string]bool `json:"replicas,omitempty"`
}

const nothing = "Nothing."

// roles returns the events of this node's own role: a primary tells of itself and its standbys.
func (t *announced) roles(v decide.View) (events []event.Event) {
	rec := v.State.Record
	switch {
	case rec.Primary != v.Name:
		t.Away = t.Away || t.Primary == v.Name || t.Formed && v.State.Rebuilding
		if t.Away && v.Server.Streaming {
			t.Away = false
			role := "standby"
			if v.Spec.IsReplica(v.Name) {
				role = "read replica"
			}
			events = append(events, newEvent(v, event.Rejoin, nothing, "%s has rejoined as a %s of %s.", v.Name, role, rec.Primary))
		}
	case !v.Server.Writable():
		return nil
	case t.Epoch != rec.Epoch && rec.Cause != "":
		t.Formed = true
		events = append(events, promotion(v, t.Primary))
	case t.Formed:
		events = append(events, t.syncSet(v)...)
	}
	t.Epoch, t.Primary, t.Sync = rec.Epoch, rec.Primary, rec.Sync
	t.Formed = t.Formed || len(rec.Sync) == len(v.Spec.DataNodes())-1
	return events
}

func promotion(v decide.View, old string) event.Event {
	if old == "" {
		old = "the old primary"
	}
	switch v.State.Record.Cause {
	case record.Switchover:
		return newEvent(v, event.Switchover, nothing, "%s has taken over from %s in a switchover.", v.Name, old)
	case record.Force:
		return newEvent(v, event.Forced, "Find out which writes the applications must repeat.",
			"%s was promoted by force in place of %s. Acknowledged commits may be lost.", v.Name, old)
	default:
		return newEvent(v, event.Failover,
			fmt.Sprintf("Find out why %s was lost, and bring it back: it rejoins by itself. Another failover needs a synchronous standby.", old),
			"%s has taken over from %s, which was lost. No acknowledged commit is missing.", v.Name, old)
	}
}

func (t *announced) syncSet(v decide.View) (events []event.Event) {
	now := v.State.Record.Sync
	for _, name := range t.Sync {
		if slices.Contains(now, name) {
			continue
		}
		left := "Commits are on one copy, and there is no automatic failover."
		if len(now) > 0 {
			left = strings.Join(now, " and ") + " still is."
		}
		events = append(events, newEvent(v, event.SyncLost, "Bring "+name+" back: it catches up by itself.", "%s is no longer a synchronous standby. %s", name, left))
	}
	for _, name := range now {
		if !slices.Contains(t.Sync, name) {
			events = append(events, newEvent(v, event.SyncRestored, nothing, "%s is a synchronous standby again.", name))
		}
	}
	return events
}

// speaks picks the one node that tells of the whole cluster, so that the DBA hears each thing once: the
// witness, or without it the first data node that answers.
func speaks(v decide.View, statuses report.NodeStatuses) bool {
	for _, name := range slices.Concat([]string{v.Spec.Witness()}, v.Spec.DataNodes()) {
		if _, answers := statuses[name]; answers {
			return name == v.Name
		}
	}
	return false
}

// alerts returns those that have come up. Every node keeps track, so that one that begins to speak repeats none.
func (t *announced) alerts(v decide.View, statuses report.NodeStatuses, alerts []alert.Alert) (events []event.Event) {
	// A node that does not answer has not withdrawn its alerts.
	standing := slices.DeleteFunc(slices.Clone(t.Alerts), func(key string) bool {
		_, node, _ := strings.Cut(key, "@")
		_, answers := statuses[node]
		return answers || !slices.Contains(v.Spec.Names(), node)
	})
	for _, raised := range alerts {
		key := strings.TrimSuffix(string(raised.Name)+"@"+raised.Node, "@")
		if speaks(v, statuses) && !slices.Contains(t.Alerts, key) {
			events = append(events, newEvent(v, event.Kind(raised.Name), raised.Action, "%s", raised.Summary))
		}
		standing = append(standing, key)
	}
	slices.Sort(standing)
	t.Alerts = slices.Compact(standing)
	return events
}

// obstacles has them told by one node alone.
func obstacles(v decide.View, statuses report.NodeStatuses) []string {
	if !speaks(v, statuses) {
		return nil
	}
	return status.Obstacles(v, statuses)
}

func newEvent(v decide.View, kind event.Kind, action, summary string, args ...any) event.Event {
	return event.Event{
		ID: rand.Text(), Kind: kind, Time: time.Now().UTC().Truncate(time.Millisecond), Cluster: v.Spec.Name, Node: v.Name,
		Summary: fmt.Sprintf(summary, args...), Action: action,
	}
}
