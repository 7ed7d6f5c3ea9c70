package decide

import (
	"reflect"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/wal"
)

// asStandby runs on a data node that the record does not name as primary.
func (v View) asStandby() Step {
	rec, server := v.record(), v.Server
	if v.holdsToken() && server.Phase == report.Stopped {
		if step, ok := v.stoppedForMaintenance(); ok {
			return step
		}
	}
	switch {
	case !server.Standby && server.Phase != report.Stopped:
		return do(action.Halt, "the record names %s as primary, not this node", rec.Primary)
	case !v.HasCompleteCopy():
		return v.rebuild(action.Clone, "this node has no complete copy of the data")
	case v.State.Lineage != rec.Forced:
		return v.rebuild(action.Clone, "this node's data predates a forced promotion")
	case !server.Standby && v.State.WasPrimary:
		return v.rebuild(action.Rewind, "this node was deposed")
	case !server.Standby:
		// Its timeline may share a number with the primary's, and pg_rewind would trust that.
		return v.rebuild(action.Clone, "this node was promoted behind the record's back")
	}

	if primary, ok := v.primary(); ok && primary.Server.Writable() {
		switch log, rewound := primary.Server.Log, v.standbyState().Rewound; {
		case rewound.LSN != 0 && (rewound.Timeline != log.Timeline || rewound.LSN < log.Oldest):
			return v.rebuild(action.Clone, "the primary lacks the WAL that would complete this node's rewind")
		case server.Phase != report.Starting && !log.Continues(wal.Position{Timeline: server.Log.Timeline, LSN: server.Replayed}):
			return v.rebuild(action.Rewind, "this node has replayed WAL that the primary never had")
		case v.Repair == action.Clone && server.Phase != report.Running:
			// One that runs waits for its turn to stop.
			return v.rebuild(action.Clone, "this node's data is damaged")
		case v.Unrecoverable && !v.holdsToken():
			// PostgreSQL cannot get over a crash early in a segment in which several timelines begin, for one.
			return v.rebuild(action.Clone, "this node's recovery keeps failing")
		case server.ReplayDone && server.Flushed < log.Oldest:
			return v.rebuild(action.Clone, "the primary no longer has the WAL that this node needs")
		}
	}

	switch state := v.standbyState(); {
	case server.Phase == report.Stopped:
		return store(state, "starting as a standby of %s", rec.Primary).then(action.Start)
	case !reflect.DeepEqual(state, v.State):
		return store(state, "following %s", rec.Primary)
	case server.Phase == report.Starting:
		return wait("waiting for PostgreSQL to answer")
	case !v.inForce():
		return do(action.Reload, "the replication settings are not in force yet")
	case v.PrimaryLiveness == report.Alive && rec.SwitchoverTo == "" && !v.State.Fenced():
		return v.maintainStandby()
	default:
		return v.failOver()
	}
}

// standbyState is the state of a standby. It requires Nobody, so that it acknowledges nothing if
// someone promotes it by hand.
func (v View) standbyState() report.State {
	state := v.State
	state.Upstream, state.Required, state.Admit, state.WasPrimary = v.record().Primary, []string{report.Nobody}, true, false
	if _, known := v.Spec.Nodes[state.Upstream]; state.Fenced() || !known {
		state.Upstream = ""
	}
	if v.Server.Phase == report.Running {
		state.Rewound = wal.Position{}
	}
	return state
}

// rebuild changes the data only while the recorded primary is there to copy from.
func (v View) rebuild(how action.Name, why string) Step {
	primary, ok := v.primary()
	if !ok || !primary.Server.Writable() {
		return wait("%s; waiting for %s to serve", why, v.record().Primary)
	}
	if v.State.Fenced() {
		// A promotion that counts on this node's data may still be on its way to the witness.
		return v.backOut("%s", why)
	}
	if how == action.Rewind && primary.Server.Checksums && !v.Server.Checksums {
		// A rewind takes the primary's control file, which would claim checksums for pages that have none.
		how, why = action.Clone, why+", and lacks the primary's checksums"
	}
	state := v.State
	state.Rebuilding, state.Lineage, state.Rewound = true, v.record().Forced, wal.Position{}
	switch {
	case v.Server.Phase != report.Stopped && how == action.Clone:
		// The verdict is stored first, since a stopped server no longer shows that it lacks WAL.
		return store(state, "%s", why).then(action.Stop)
	case v.Server.Phase != report.Stopped:
		return do(action.Stop, "%s", why)
	case how == action.Rewind:
		state.Rewound = primary.Server.Position()
	}
	return store(state, "%s", why).then(how)
}
