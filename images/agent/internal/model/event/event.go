// Package event describes what the DBA is told of.
package event

import "time"

// Event is one message. Its JSON is the body of the webhook, so the field names are public.
type Event struct {
	// ID is the same in every attempt at delivery.
	ID      string    `json:"id"`
	Kind    Kind      `json:"event"`
	Time    time.Time `json:"time"`
	Cluster string    `json:"cluster"`
	// Node is the one that tells.
	Node    string `json:"node"`
	Summary string `json:"summary"`
	Action  string `json:"action"`
}

// Kind is a sort of event.
type Kind string

// The kinds. Each alert of the status is one too.
const (
	Failover     Kind = "failover"
	Switchover   Kind = "switchover"
	Forced       Kind = "forced_promotion"
	Rejoin       Kind = "rejoin"
	SyncLost     Kind = "sync_lost"
	SyncRestored Kind = "sync_restored"
	Waiting      Kind = "waiting"

	ReplicaLost     Kind = "replica_lost"
	ReplicaRestored Kind = "replica_restored"
)
