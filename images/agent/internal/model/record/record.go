// Package record describes the one row that says who is primary.
package record

import (
	"errors"
	"reflect"
	"slices"

	"pgkeel/agent/internal/model/wal"
)

// Record is the authority on roles. Its zero value means "no record".
type Record struct {
	// SystemID is PostgreSQL's identifier of the cluster. It is empty until the first initdb is done.
	SystemID string `json:"system_id"`
	// Incarnation is chosen anew each time the witness is seeded.
	Incarnation string `json:"incarnation"`
	// Version grows with every write, also with one that changes nothing else.
	Version uint64 `json:"version"`
	// Epoch grows with every promotion.
	Epoch   uint64 `json:"epoch"`
	Primary string `json:"primary"`
	// Sync, unless empty, has a member that holds each acknowledged commit, and names every
	// standby that may acknowledge one. It is sorted.
	Sync []string `json:"sync,omitempty"`
	// Paused holds automatic failover.
	Paused bool `json:"paused,omitempty"`
	// Token names the one node that may stop its server for maintenance.
	Token string `json:"token,omitempty"`
	// SwitchoverTo names the target of a switchover. Poolers hold their clients while it is set.
	SwitchoverTo string `json:"handover,omitempty"`
	// Abandoned says why the last switchover was called off, until the next one begins.
	Abandoned string `json:"abandoned,omitempty"`
	// Cause says how the primary got its role.
	Cause Cause `json:"cause,omitempty"`
	// Forced is the epoch of the last forced promotion. Copies from before it are cloned again.
	Forced uint64 `json:"forced,omitempty"`
	// Reached is the end of the primary's WAL when it last wrote the record. A disk with less has lost some.
	// Agents of the first release drop it, so it is no part of the record's identity, and may be zero.
	Reached wal.Position `json:"reached,omitzero"`
}

// Cause is a reason for a promotion.
type Cause string

// The first primary has no cause.
const (
	Failover   Cause = "failover"
	Switchover Cause = "switchover"
	Force      Cause = "forced promotion"
)

// Exists reports whether this is a record at all.
func (r Record) Exists() bool { return r.Version > 0 }

// Equal reports whether two records say the same.
func (r Record) Equal(other Record) bool {
	sameSet := slices.Equal(r.Sync, other.Sync)
	r.Sync, other.Sync, r.Reached = nil, nil, other.Reached
	return sameSet && reflect.DeepEqual(r, other)
}

// Member reports whether the node is in the sync set.
func (r Record) Member(name string) bool { return slices.Contains(r.Sync, name) }

// Restarting reports whether the primary switches over to itself, which is a restart that clients wait out.
func (r Record) Restarting() bool { return r.SwitchoverTo != "" && r.SwitchoverTo == r.Primary }

// DescribeSwitchover names what the poolers hold their clients for.
func (r Record) DescribeSwitchover() string {
	if r.Restarting() {
		return "restart of " + r.Primary
	}
	return "switchover to " + r.SwitchoverTo
}

// Next returns the unchanged successor, ready to be edited and committed.
func (r Record) Next() Record {
	r.Version++
	return r
}

// Promoting returns the successor that makes a node primary. Its set is empty, because nothing
// shows yet that any standby has all that the new primary has.
func (r Record) Promoting(name string, cause Cause) Record {
	r = r.Next()
	r.Epoch++
	r.Primary, r.Cause, r.Sync, r.SwitchoverTo, r.Reached = name, cause, nil, "", wal.Position{}
	if cause == Force {
		r.Forced = r.Epoch
	}
	return r
}

// ErrConflict means that another writer came first.
var ErrConflict = errors.New("the record has changed meanwhile")

// Schema makes the record's table in the witness's database.
const Schema = `CREATE TABLE pgkeel.record (single boolean PRIMARY KEY DEFAULT true CHECK (single), format integer NOT NULL, record jsonb NOT NULL)`
