package decide

import (
	"cmp"
	"reflect"
	"slices"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/wal"
)

// asStandby runs on a data node that the record does not name as primary, and on a read replica.
func (v View) asStandby() Step {
	rec, server := v.record(), v.Server
	if (v.holdsToken() || v.isReplica()) && server.Phase == report.Stopped {
		if step, ok := v.stoppedForMaintenance(); ok {
			return step
		}
	}
	switch {
	case !server.Standby && server.Phase != report.Stopped:
		return do(action.Halt, "the record names %s as primary, not this node", rec.Primary)
	case v.ReadsEnded && server.Phase != report.Stopped:
		return do(action.Stop, "the reads have gone elsewhere: stopping to %s", v.due(v.Report))
	case server.Damaged:
		return v.rebuild(action.Clone, "this node's data is damaged ("+server.Unreadable+")")
	case !v.HasCompleteCopy():
		return v.rebuild(action.Clone, "this node has no complete copy of the data")
	case v.WAL == nil && v.asked() && !server.Streaming:
		return do(action.InspectWAL, "%s needs to know where this node's WAL ends", rec.Primary)
	case v.holdsWhatThePrimaryLost():
		return v.rebuild(action.Clone, "this node has WAL that the primary has lost")
	case v.State.Lineage != rec.Forced:
		return v.rebuild(action.Clone, "this node's data predates a forced promotion")
	case v.State.Unusable != "":
		return v.rebuild(action.Clone, "this node "+v.State.Unusable)
	case !server.Standby && v.State.WasPrimary:
		return v.rejoin()
	case !server.Standby:
		// Its timeline may share a number with the primary's, and pg_rewind would trust that.
		return v.rebuild(action.Clone, "this node was promoted behind the record's back")
	}

	// A primary whose pg_wal has been emptied shows no history, and nothing may be judged by that.
	if primary, ok := v.primary(); ok && primary.Server.Writable() && primary.Server.Log.Timeline != 0 {
		switch log, rewound := primary.Server.Log, v.standbyState().Rewound; {
		case rewound.LSN != 0 && rewound.Timeline != log.Timeline:
			return v.rebuild(action.Clone, "the primary lacks the WAL that would complete this node's rewind")
		case server.Phase != report.Starting && !log.Continues(wal.Position{Timeline: server.Log.Timeline, LSN: server.Replayed}):
			return v.rebuild(action.Rewind, "this node has replayed WAL that the primary never had")
		case v.Repair == action.Clone && server.Phase != report.Running:
			// One that runs waits for its turn to stop.
			return v.rebuild(action.Clone, "this node's data is damaged")
		case v.Unrecoverable && !v.holdsToken():
			// PostgreSQL cannot get over a crash early in a segment in which several timelines begin, for one.
			return v.rebuild(action.Clone, "this node's recovery keeps failing")
		case v.SlowToOpen && v.WAL == nil:
			return do(action.InspectWAL, "this node is slow to reach a consistent state")
		case v.CannotOpen:
			return v.rebuild(action.Clone, "this node's WAL ends before its minimum recovery point, and streaming does not mend that")
		case v.ReplayKeepsBreaking:
			return v.rebuild(action.Clone, "this node cannot read the WAL that it is sent")
		case server.ReplayBroken && !v.State.Fenced():
			// While it runs, PostgreSQL believes that it has that WAL, and does not wait for a new copy.
			return do(action.Stop, "the WAL from %s on is damaged: restarting to receive it again", server.Replayed)
		case server.ReplayDone && server.Flushed < log.Oldest, rewound.LSN != 0 && rewound.LSN < log.Oldest:
			if step, ok := v.lacksWAL("the primary no longer has the WAL that this node needs"); ok {
				return step
			}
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
	case !v.CaughtUp() && server.Streaming && v.CatchUpTo.LSN != 0 && server.Position().Compare(v.CatchUpTo) >= 0:
		state.CaughtUp = server.Started
		return store(state, "caught up with %s", rec.Primary).routine()
	case v.isReplica():
		return v.maintainReplica()
	case v.PrimaryLiveness != report.Alive || rec.SwitchoverTo != "" || v.State.Fenced():
		return v.failOver()
	case !v.CaughtUp() && server.Streaming:
		return wait("catching up with %s", rec.Primary)
	default:
		return v.maintainStandby()
	}
}

// rejoin reads a deposed primary's WAL first. pg_rewind undoes only the changes that it finds there.
func (v View) rejoin() Step {
	if v.WAL == nil {
		return do(action.InspectWAL, "this node was deposed")
	}
	if primary, _ := v.primary(); v.WAL.Damaged || v.WAL.End.LSN < primary.Server.Log.Forks[v.WAL.End.Timeline] {
		return v.rebuild(action.Clone, "this node was deposed, and has lost WAL from "+v.WAL.End.String())
	}
	return v.rebuild(action.Rewind, "this node was deposed")
}

// standbyState is the state of a standby. It requires Nobody, so that it acknowledges nothing if
// someone promotes it by hand.
func (v View) standbyState() report.State {
	state := v.State
	state.Upstream, state.Required, state.Admit, state.WasPrimary = v.record().Primary, []string{report.Nobody}, true, false
	state.Barred = v.barsOnReplicas()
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
	if v.isReplica() && slices.Contains(primary.Server.PendingRestart, "max_wal_senders") {
		// The clone might take the sender that a synchronous standby needs.
		return wait("%s; waiting for the primary to use the new max_wal_senders", why)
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
	state.Keep = cmp.Or(state.Keep, v.reasonToKeep())
	state.Rebuilding, state.Lineage, state.Rewound, state.Unusable = true, v.record().Forced, wal.Position{}, ""
	_, barred := primary.State.Barred[v.Name]
	switch {
	case v.Server.Phase != report.Stopped && how == action.Clone:
		// The verdict is stored first, since a stopped server no longer shows that it lacks WAL.
		return store(state, "%s", why).then(action.Stop)
	case v.Server.Phase != report.Stopped:
		return do(action.Stop, "%s", why)
	case barred && how == action.Clone && !v.State.Rebuilding:
		return store(state, "%s", why)
	case barred:
		return wait("%s; waiting for %s to let it stream", why, v.record().Primary)
	case how == action.Rewind:
		state.Rewound = primary.Server.Position()
	}
	return store(state, "%s", why).then(how)
}

// reasonToKeep says why the data that a clone replaces may hold acknowledged commits that the primary lacks.
func (v View) reasonToKeep() string {
	switch rec := v.record(); {
	case !v.Server.HasData() || v.State.Rebuilding:
		return ""
	case v.State.Lineage != rec.Forced:
		return rec.Primary + " was promoted by force"
	case v.holdsWhatThePrimaryLost():
		return rec.Primary + " lost WAL that this node has, and went on without it"
	default:
		return ""
	}
}
