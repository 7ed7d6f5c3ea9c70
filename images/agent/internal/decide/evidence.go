package decide

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/wal"
)

// A report may be older than it looks. One that repeats a node's nonce was made after that node's
// server last started or stopped, and only such a report is evidence about what the node may have lost then.

// heardOf reports whether the peer looked at its server after this node's last started or stopped.
func (v View) heardOf(peer report.Report) bool {
	return !peer.GivesEvidence() || peer.Heard[v.Name] == v.Nonce
}

// hasTold reports whether the primary knows for good where that standby's WAL ends, or that it has none.
func (v View) hasTold(name string) bool {
	standby, answers := v.Peers[name]
	if !answers || !v.heardOf(standby) {
		return false
	}
	if !v.hasCopy(standby) {
		return true
	}
	if !standby.GivesEvidence() {
		return !standby.Server.Streaming && standby.Server.Unreadable == ""
	}
	return standby.WAL != nil && v.sameEpoch(standby)
}

// hasCopy errs on the side of yes.
func (v View) hasCopy(node report.Report) bool {
	if node.Server.Unreadable != "" {
		ruined := node.Server.Damaged && node.Server.Phase == report.Stopped
		return !ruined && !node.State.Rebuilding
	}
	return node.Server.SystemID == v.record().SystemID && !node.State.Rebuilding
}

// mayHoldCommits is false for a copy that an operator has given up, and for one whose WAL came with a rewind.
func (v View) mayHoldCommits(standby report.Report) bool {
	return v.hasCopy(standby) && standby.State.Lineage == v.record().Forced && standby.State.Rewound.LSN == 0
}

// endsBy reports whether that standby has told of no WAL past the position.
func (v View) endsBy(name string, position wal.Position) bool {
	return v.hasTold(name) && (!v.hasCopy(v.Peers[name]) || v.EndOfWAL(name).Compare(position) <= 0)
}

// EndOfWAL is how much that node is known to have of what the recorded primaries wrote.
func (v View) EndOfWAL(name string) wal.Position {
	node, _ := v.ReportOf(name)
	log := node.Server.Log
	switch {
	case !node.Server.Standby && !node.State.WasPrimary && len(log.Forks) > 0:
		// It was promoted by hand, and its last timeline is its own.
		return wal.Position{Timeline: slices.Max(slices.Collect(maps.Keys(log.Forks))), LSN: log.Begin()}
	case node.WAL != nil:
		return node.WAL.End
	default:
		return node.Server.Position()
	}
}

// asked reports whether the primary waits for this standby's WAL.
func (v View) asked() bool {
	primary, ok := v.primary()
	_, barred := primary.State.Barred[v.Name]
	return ok && (primary.Asking || barred)
}

func (v View) holdsWhatThePrimaryLost() bool {
	primary, ok := v.primary()
	from, barred := primary.State.Barred[v.Name]
	return ok && barred && v.WAL != nil && v.EndOfWAL(v.Name).Compare(from) > 0
}

// evidenceWatch keeps the nonces, and what is known of the WAL for as long as they stand.
type evidenceWatch struct {
	id, nonce string
	heard     map[string]string
	changes   int
	stopped   bool

	// flushed is where this agent last saw the server, running as primary. It is zero from the next start on.
	flushed     wal.LSN
	askingSince time.Time

	// question is the primary's nonce, and begunFor is what that was when the last inspection began.
	question, begunFor string
	extent             *wal.Extent

	catchUpTo wal.Position
	// brokeAt and brokeIn are where replay last broke, and in which run of the server.
	brokeAt wal.LSN
	brokeIn int64

	recovery recoveryWatch
}

func (w *evidenceWatch) change() {
	w.changes++
	w.nonce, w.catchUpTo = fmt.Sprint(w.id, "-", w.changes), wal.Position{}
}

func (w *evidenceWatch) taking(work action.Name) {
	switch work {
	case action.Start:
		w.change()
		w.flushed = 0
	case action.InspectWAL:
		w.begunFor = w.question
	case action.Clone, action.Rewind:
		w.extent, w.flushed, w.brokeAt = nil, 0, 0
	default:
	}
}

func (w *evidenceWatch) inspected(extent wal.Extent) {
	if w.begunFor == w.question {
		w.extent = &extent
	}
}

func (w *evidenceWatch) update(o Observation, v *View) {
	rec, server := v.record(), o.Server
	if stopped := server.Phase == report.Stopped; stopped != w.stopped {
		w.stopped = stopped
		w.change()
	}
	for name, peer := range o.Peers {
		if w.heard[name] != peer.Value.Nonce {
			w.heard = maps.Clone(w.heard) // earlier views hold the old map
			w.heard[name] = peer.Value.Nonce
		}
	}
	v.Nonce, v.Heard = w.nonce, w.heard

	question := v.Heard[rec.Primary]
	if rec.Primary == v.Name {
		question = v.Nonce
	}
	if question != w.question {
		w.question, w.extent = question, nil
	}
	if server.Streaming {
		w.extent = nil
	}
	if v.WAL = w.extent; w.recovery.update(o.Now, v) {
		w.extent = nil
	}

	if server.Writable() {
		w.flushed = server.Flushed
	}
	v.StoppedCleanly = w.stopped && w.flushed != 0 && server.ShutdownAt >= w.flushed
	handingOver := rec.SwitchoverTo != "" && !rec.Restarting() && !v.SwitchoverOverdue
	v.Asking = rec.Primary == v.Name && w.stopped && !v.StoppedCleanly && !v.Crashed && !handingOver && v.cannotServe(v.Report) == ""
	w.askingSince = since(w.askingSince, v.Asking, o.Now)
	v.AskedLongEnough = v.Asking && o.Now.Sub(w.askingSince) > v.Spec.Timing().Grace()

	if primary, ok := v.primary(); ok && w.catchUpTo.LSN == 0 && primary.Server.Writable() && v.heardOf(primary) {
		w.catchUpTo = primary.Server.Position()
	}
	v.CatchUpTo = w.catchUpTo

	if server.ReplayBroken && server.Replayed != w.brokeAt {
		w.brokeAt, w.brokeIn = server.Replayed, server.Started
	}
	v.ReplayKeepsBreaking = server.ReplayBroken && server.Started != w.brokeIn
}
