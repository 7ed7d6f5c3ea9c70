package decide

import (
	"slices"
	"time"

	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/wal"
)

// A read replica follows the rules of a standby that never joins the sync set. It takes no step that writes the
// record, and no other node waits for it or counts its opinion.

// ReadsLimit is how long a read replica that has to stop waits for its clients.
const ReadsLimit = 30 * time.Second

func (v View) isReplica() bool { return v.Spec.IsReplica(v.Name) }

// adoptAsReplica takes the record from the data nodes, whichever seeding it is of: none waits for a replica's answer.
func (v View) adoptAsReplica() (Step, bool) {
	state := v.State
	for _, name := range v.Spec.DataNodes() {
		if theirs := v.Peers[name].State.Record; theirs.Version > state.Record.Version {
			state.Record = theirs
		}
	}
	// A seeding starts from a lower version if the nodes that knew a higher one have lost their disks.
	if row := v.WitnessRecord; v.WitnessAnswers && row.Exists() && row.Incarnation != state.Record.Incarnation && row.Equal(v.Peers[row.Primary].State.Record) &&
		!slices.ContainsFunc(v.Spec.DataNodes(), func(name string) bool { return v.Peers[name].State.Record.Version > row.Version }) {
		state.Record = row
	}
	state.Incarnation = state.Record.Incarnation
	return store(state, "adopting version %d of the record", state.Record.Version).routine(), !state.Record.Equal(v.record())
}

// barsOnReplicas are those of the primary's bars that a standby keeps for its own promotion. Nobody waits for a
// read replica, so it may well stay away until then.
func (v View) barsOnReplicas() (bars map[string]wal.Position) {
	known := v.State.Barred
	if primary, ok := v.primary(); ok && primary.State.WasPrimary {
		known = primary.State.Barred
	}
	for name, from := range known {
		if v.Spec.IsReplica(name) && !v.isReplica() {
			if bars == nil {
				bars = map[string]wal.Position{}
			}
			bars[name] = from
		}
	}
	return bars
}

// maintainReplica runs on a read replica that is up. It needs no token, since nothing rests on it.
func (v View) maintainReplica() Step {
	switch due := v.due(v.Report); {
	case due == "":
		return Step{}
	case !v.Leaving:
		return wait("has to stop to %s, but another read replica goes first", due)
	default:
		return wait("has to stop to %s, and waits for its clients to leave", due)
	}
}

// replicaWatch takes a read replica out of the rotation before it stops.
type replicaWatch struct{ dueSince, leavingSince time.Time }

func (w *replicaWatch) update(now time.Time, v *View) {
	due := v.isReplica() && v.due(v.Report) != ""
	w.dueSince = since(w.dueSince, due, now)
	// The replicas take turns so that some go on serving, but one that does not come back holds no other up.
	patience := time.Duration(slices.Index(v.Spec.Replicas(), v.Name)) * 2 * ReadsLimit
	itsTurn := !w.leavingSince.IsZero() || v.Draining || !v.anotherReplicaGoesFirst() || now.Sub(w.dueSince) > patience
	v.Leaving = due && itsTurn
	w.leavingSince = since(w.leavingSince, v.Leaving, now)
	left := now.Sub(w.leavingSince)
	v.ReadsEnded = v.Leaving && (left > DrainLimit+v.Spec.Timing().Request() && v.Server.Clients == 0 || left > ReadsLimit)
}

func (v View) anotherReplicaGoesFirst() bool {
	return slices.ContainsFunc(v.Spec.Replicas(), func(name string) bool {
		other, answers := v.Peers[name]
		return answers && name < v.Name && !other.Draining && (v.due(other) != "" || other.Server.Phase != report.Running)
	})
}
