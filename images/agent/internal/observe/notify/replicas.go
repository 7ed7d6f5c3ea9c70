package notify

import (
	"maps"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/model/event"
	"pgkeel/agent/internal/observe/status"
)

// replicaPatience outlasts a restart and a reboot.
const replicaPatience = time.Minute

// replicas returns the events of the read replicas. A first clone is none, nor is the want of a primary.
func (o *Outbox) replicas(now time.Time, v decide.View, s status.Status) (events []event.Event) {
	told := &o.content.Announced
	if told.Replicas == nil {
		told.Replicas = map[string]bool{}
	}
	maps.DeleteFunc(told.Replicas, func(name string, _ bool) bool { return !v.Spec.IsReplica(name) })
	for _, name := range v.Spec.Replicas() {
		streamed, known := told.Replicas[name]
		since, away := o.awaySince[name]
		switch state := s.StateOf(name); {
		case state == status.Streaming:
			if known && !streamed {
				events = append(events, newEvent(v, event.ReplicaRestored, nothing, "The read replica %s streams again.", name))
			}
			told.Replicas[name] = true
			delete(o.awaySince, name)
		case !streamed || !s.Writable:
			delete(o.awaySince, name)
		case !away:
			o.awaySince[name] = now
		case now.Sub(since) >= replicaPatience:
			told.Replicas[name] = false
			events = append(events, newEvent(v, event.ReplicaLost, "Unless it is being replaced or removed, bring "+name+" back: it catches up by itself.",
				"The read replica %s is %s, and the other servers take its reads.", name, state))
		}
	}
	return events
}
