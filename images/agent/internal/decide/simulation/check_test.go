package simulation

import (
	"fmt"
	"slices"
	"time"

	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
)

// The kinds of violation.
const (
	safety   = "unsafe"
	liveness = "stuck"
)

type violation struct{ kind, what string }

// ledger is the truth, which no agent sees.
type ledger struct {
	// rows are all that were ever written to the witness, and truth is the last.
	rows  []record.Record
	truth record.Record
	// acknowledged ends with the furthest commit that a client knows of.
	acknowledged history
	// lastAcknowledged is when that commit became known.
	lastAcknowledged time.Duration
	// promised is what had been acknowledged when the cluster last had a second copy of each commit.
	promised history
	// orphans are acknowledged commits that a primary has lost while it was the only copy that counted.
	orphans []history
	broken  *violation
	// replicaLost is set once the cluster has to do without its read replica.
	replicaLost bool
}

func (w *world) fail(kind, format string, args ...any) {
	if w.broken == nil {
		w.broken = &violation{kind, fmt.Sprintf(format, args...)}
		w.log(nil, "%s: %s", kind, w.broken.what)
	}
}

func (w *world) recorded(by *host, row record.Record) {
	w.log(by, "RECORD %s version %d: epoch %d, primary %s, set %v", row.Incarnation, row.Version, row.Epoch, row.Primary, row.Sync)
	if len(row.Sync) > 0 || row.Epoch != w.truth.Epoch {
		w.promised = w.acknowledged
	}
	if r := w.replica; r != nil && (row.Primary == r.name || row.Member(r.name) || row.Token == r.name) {
		w.fail(safety, "the read replica has a part in the record")
	}
	w.rows, w.truth = append(w.rows, row), row
	w.strikeAfter(by)
}

// promoted checks that timelines branch only as the record says, since pg_rewind trusts their numbers.
func (w *world) promoted(s *server) {
	w.log(s.host, "PostgreSQL is promoted at position %d, to timeline %d", len(s.wal)-1, s.wal.timeline())
	if s.host.name != w.truth.Primary {
		w.fail(safety, "%s is promoted, but the record names %s", s.host.name, w.truth.Primary)
	}
}

// starts lets a primary go on without commits that it has lost only where nothing could have told it.
func (w *world) starts(h *host) {
	left := h.disk.data.wal
	if h.name != w.truth.Primary || !h.disk.hurt || !h.disk.state.WasPrimary || h.disk.state.Record.Epoch != w.truth.Epoch {
		return
	}
	switch h.disk.hurt = false; {
	case h.disk.data.unlogged:
		w.fail(safety, "%s starts as primary with pages that hold changes which its WAL has lost", h.name)
	case left.contains(w.acknowledged):
	case len(w.truth.Sync) > 0 || !left.contains(w.promised):
		w.fail(safety, "%s starts as primary with %d of %d acknowledged positions", h.name, len(left), len(w.acknowledged))
	default:
		w.log(h, "goes on without the commits from position %d on, which had one copy", len(left)+1)
		w.orphans, w.acknowledged = append(w.orphans, w.acknowledged), w.acknowledged[:w.acknowledged.shared(left)]
	}
}

// overwrites checks that a clone or a rewind destroys no acknowledged commit that its source lacks.
func (w *world) overwrites(h *host, source history) {
	if h.disk.data == nil || h.disk.state.Keep != "" || h.disk.hurt {
		return
	}
	for _, told := range append(w.orphans, w.acknowledged) {
		if own := told.shared(h.disk.data.wal); !source.contains(told[:own]) {
			w.fail(safety, "%s destroys its copy of the commit at %d, which the primary lacks", h.name, own)
		}
	}
}

// acknowledge checks promise 2: all that clients were told lies on one line of history.
func (w *world) acknowledge(s *server, position int) {
	switch told := s.wal[:position]; {
	case w.acknowledged.contains(told):
	case told.contains(w.acknowledged):
		if w.acknowledged = told; s.host.packetsLost <= w.now { // else few clients would hear of it
			w.lastAcknowledged = w.now
		}
	default:
		w.fail(safety, "%s acknowledges position %d, but lacks the commit at %d", s.host.name, position, len(w.acknowledged))
	}
}

// read lets a client see what crash recovery has made visible. That binds the cluster like an
// acknowledgement, unless the primary could not know its set: then it is only a stale read.
func (w *world) read(s *server, position int) {
	if s.host.disk.state.Record.Equal(w.truth) && len(w.truth.Sync) > 0 && slices.Equal(s.postmaster.Required, w.truth.Sync) {
		w.acknowledge(s, position)
	}
}

// check holds the cluster to promise 1 and the invariant.
func (w *world) check() {
	var able *host
	for _, h := range w.hosts {
		if h == w.witness {
			continue
		}
		if s := h.server; h.disk.hurt && s != nil && s.receiver != nil && s.unreadable == 0 && s.wal.contains(w.acknowledged) {
			h.disk.hurt = false
		}
		if !h.server.canAcknowledge() {
			continue
		}
		if able != nil {
			w.fail(safety, "both %s and %s can acknowledge commits", able.name, h.name)
		}
		able = h
	}

	primary, set := w.host(w.truth.Primary), w.truth.Sync
	if primary == nil {
		return
	}
	if w.lacksCommits(primary) {
		w.fail(safety, "the recorded primary, %s, lacks the commit at %d", primary.name, len(w.acknowledged))
	}
	if len(set) == 0 {
		return
	}
	if !slices.ContainsFunc(set, func(name string) bool { return !w.lacksCommits(w.host(name)) }) {
		w.fail(safety, "no member of %v has the commit at %d", set, len(w.acknowledged))
	}
	if s := primary.server; s.writable() {
		if !s.commitsWait {
			w.fail(safety, "the set is %v, but commits on %s wait for nobody", set, primary.name)
		}
		for _, sender := range s.senders {
			if name := sender.to.host.name; sender.counts && !w.truth.Member(name) {
				w.fail(safety, "the set is %v, but %s may acknowledge", set, name)
			}
		}
	}
}

// lacksCommits excuses a node with a hurt copy or none, as no rule can keep a disk from being lost.
func (w *world) lacksCommits(h *host) bool {
	return h.disk.whole() && !h.disk.hurt && !h.disk.data.wal.contains(w.acknowledged)
}

// canAcknowledge reports whether a commit that began now could succeed, given a kind network.
func (s *server) canAcknowledge() bool {
	return s.writable() && (!s.commitsWait ||
		slices.ContainsFunc(s.senders, func(sender *stream) bool { return sender.counts && sender.to.receiver == sender }))
}

// healthy reports whether all agents rest, and every standby streams as a member of the set.
func (w *world) healthy() bool {
	if len(w.truth.Sync) != len(w.data)-1 || w.truth.Paused || w.truth.SwitchoverTo != "" || w.truth.Token != "" ||
		w.now-w.lastAcknowledged > time.Second {
		return false
	}
	for _, h := range w.hosts {
		a := h.agent
		if h == w.replica && w.replicaLost {
			continue
		}
		if a == nil || a.report == nil || a.why != "" || h.outdated || a.report.PrimaryLiveness != report.Alive || !h.server.answers() || h.server.refuses ||
			h.disk.data.unreadable != 0 || !h.disk.state.Record.Equal(w.truth) || (w.truth.Member(h.name) || h == w.replica) && (h.server.receiver == nil || !a.report.CaughtUp()) {
			return false
		}
	}
	return w.witness.disk.data.row.Equal(w.truth)
}

// beyondRepair reports whether lost disks leave no proof of where the commits are. The cluster
// must then wait for a human.
func (w *world) beyondRepair() bool {
	lost := func(name string) bool { return !w.host(name).disk.whole() }
	primary := w.host(w.truth.Primary)
	if primary != nil && (primary.disk.hurt || len(w.orphans) > 0) && primary.disk.state.Unusable != "" && len(w.truth.Sync) == 0 {
		return true
	}
	return w.truth.SystemID != "" && lost(w.truth.Primary) && primary.disk.wiped &&
		(len(w.truth.Sync) == 0 || slices.ContainsFunc(w.truth.Sync, lost))
}
