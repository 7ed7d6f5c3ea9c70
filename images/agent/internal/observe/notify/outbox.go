// Package notify tells the DBA what has happened. It only reads the agent's view, so no mail
// server can delay a failover.
package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/model/alert"
	"pgkeel/agent/internal/model/event"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/observe/status"
)

const (
	// backlog bounds each channel's queue. The oldest events give way.
	backlog      = 200
	sendTimeout  = 20 * time.Second
	longestPause = 30 * time.Second
)

// Channel delivers an event, or fails.
type Channel func(context.Context, event.Event) error

// Outbox turns views into events, and keeps each on disk until every channel has taken it.
type Outbox struct {
	path     string
	channels map[string]Channel
	// gracePeriod is how long an obstacle lasts before a human is called.
	gracePeriod   time.Duration
	obstacleSince time.Time
	blockedSince  time.Time
	awaySince     map[string]time.Time

	mu       sync.Mutex
	content  content
	saved    string
	failures map[string]error
}

type content struct {
	Announced announced                `json:"told"`
	Queues    map[string][]event.Event `json:"queues"`
}

// Open reads what an earlier run has left undelivered. A damaged file must not stop the agent.
func Open(path string, channels map[string]Channel, gracePeriod time.Duration) *Outbox {
	stored, err := disk.Salvage[content](path)
	if err != nil {
		log.Printf("starting with an empty outbox: %v", err)
		stored = content{}
	}
	queues := map[string][]event.Event{}
	for name := range channels {
		queues[name] = stored.Queues[name]
	}
	return &Outbox{
		path: path, channels: channels, gracePeriod: gracePeriod, content: content{stored.Announced, queues},
		awaySince: map[string]time.Time{}, failures: map[string]error{},
	}
}

// Observe queues what is new in the view.
func (o *Outbox) Observe(now time.Time, v decide.View, statuses report.NodeStatuses) {
	o.mu.Lock()
	defer o.mu.Unlock()
	announced, summary := &o.content.Announced, status.Summarize(v, statuses).Status
	events := append(announced.roles(v), announced.alerts(v, statuses, o.lasting(now, summary.Alerts))...)
	if ofReplicas := o.replicas(now, v, summary); speaks(v, statuses) {
		events = append(events, ofReplicas...)
	}

	switch found := obstacles(v, statuses); {
	case len(found) == 0:
		o.obstacleSince, announced.Waiting = time.Time{}, announced.Waiting && v.PrimaryLiveness == report.Unknown
	case o.obstacleSince.IsZero():
		o.obstacleSince = now
	case !announced.Waiting && now.Sub(o.obstacleSince) >= o.gracePeriod:
		announced.Waiting = true
		events = append(events, newEvent(v, event.Waiting, "Run `pgkeel status` on a node, and do what it says.",
			"The cluster is waiting for a human. %s", strings.Join(found, " ")))
	}

	for _, e := range events {
		log.Printf("event %s: %s", e.Kind, e.Summary)
		for name, queue := range o.content.Queues {
			queue = append(queue, e)
			o.content.Queues[name] = queue[max(0, len(queue)-backlog):]
		}
	}
	o.save()
}

// lasting leaves out commits that are blocked only until a lost standby is dropped.
func (o *Outbox) lasting(now time.Time, alerts []alert.Alert) []alert.Alert {
	blocked := func(raised alert.Alert) bool { return raised.Name == alert.NotWritable }
	if !slices.ContainsFunc(alerts, blocked) {
		o.blockedSince = time.Time{}
	} else if o.blockedSince.IsZero() {
		o.blockedSince = now
	}
	if now.Sub(o.blockedSince) < o.gracePeriod {
		return slices.DeleteFunc(alerts, blocked)
	}
	return alerts
}

// save leaves the events in memory if the disk fails: that is when they matter most.
func (o *Outbox) save() {
	if document, err := json.Marshal(o.content); err == nil && string(document) != o.saved && disk.Save(o.path, o.content) == nil {
		o.saved = string(document)
	}
}

// Deliver works through each channel's queue, in order, until the context ends.
func (o *Outbox) Deliver(ctx context.Context) {
	var channels sync.WaitGroup
	for name := range o.channels {
		channels.Go(func() {
			for pause := time.Duration(0); ctx.Err() == nil; {
				if o.sendNext(ctx, name) {
					pause = 250 * time.Millisecond
				} else {
					pause = min(max(2*pause, time.Second), longestPause)
				}
				select {
				case <-time.After(pause):
				case <-ctx.Done():
				}
			}
		})
	}
	channels.Wait()
}

func (o *Outbox) sendNext(ctx context.Context, name string) (ok bool) {
	o.mu.Lock()
	queue := slices.Clone(o.content.Queues[name])
	o.mu.Unlock()
	if len(queue) == 0 {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	err := o.channels[name](ctx, queue[0])

	o.mu.Lock()
	defer o.mu.Unlock()
	if err != nil {
		if o.failures[name] == nil {
			log.Printf("cannot deliver to %s, and will keep trying: %v", name, err)
		}
		o.failures[name] = err
		return false
	}
	delete(o.failures, name)
	o.content.Queues[name] = slices.DeleteFunc(o.content.Queues[name], func(e event.Event) bool { return e.ID == queue[0].ID })
	o.save()
	return true
}

// Undelivered describes the channels that fail.
func (o *Outbox) Undelivered() (sentences []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(o.failures)) {
		sentences = append(sentences, fmt.Sprintf("%d event(s) wait for %s: %v", len(o.content.Queues[name]), name, o.failures[name]))
	}
	return sentences
}
