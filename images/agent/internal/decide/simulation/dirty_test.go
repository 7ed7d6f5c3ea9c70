package simulation

import (
	"slices"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/model/report"
)

// These are the faults of a host that fails halfway.

func (w *world) hangDisk(h *host, span time.Duration) {
	w.extend(&h.diskHung, h, span, "its disk hangs")
}

func (w *world) refuseLogins(h *host, _ time.Duration) {
	if h.server != nil {
		w.log(h, "FAULT: its postmaster takes no more logins")
		h.server.refuses = true
	}
}

// blockReplay is a query that outlasts the span only if nothing but the agent would ever end it.
func (w *world) blockReplay(h *host, span time.Duration) {
	if s := h.server; s.answers() && s.standby {
		w.log(h, "FAULT: a query holds its replay up for %.1f s", span.Seconds())
		s.blocked = true
		w.after(span, &s.process, func() { s.blocked = false })
	}
}

// promoteByHand is pg_promote() on a standby that the record does not mean to promote.
func (w *world) promoteByHand(h *host, _ time.Duration) {
	if s := h.server; s.answers() && s.standby && w.isSound(h) && h.name != w.truth.Primary && !h.disk.state.Fenced() && s.unreadable == 0 {
		w.log(h, "FAULT: is promoted by hand")
		s.replayed = len(s.wal)
		s.leaveRecovery()
		h.disk.hurt = true
	}
}

func (w *world) losePackets(h *host, span time.Duration) {
	if h.packetsLost <= w.now {
		h.loss, h.lossBegan = 0.1+0.3*w.Float64(), w.now
	}
	w.extend(&h.packetsLost, h, span, "loses packets")
	if h.name == w.truth.Primary && !w.spec.Strict() && w.chance(0.5) {
		// TCP backs off, so a stream may stand still while short requests get through.
		for _, standby := range w.data {
			w.stallStream(standby, span)
		}
	}
}

// links mirrors the measurement of package peer.
func (w *world) links(h *host) (links map[string]decide.Link) {
	for _, peer := range w.hosts {
		for _, end := range []*host{h, peer} {
			lasted := w.now - end.lossBegan
			if peer == h || peer.off || end.packetsLost <= w.now || lasted < w.timing.Detection*2/3 {
				continue
			}
			if links == nil {
				links = map[string]decide.Link{}
			}
			if links[peer.name] = max(links[peer.name], decide.Shaky); lasted > 2*w.timing.Detection {
				links[peer.name] = decide.Lossy
			}
		}
	}
	return links
}

func (w *world) powerOffAll(*host, time.Duration) {
	for _, h := range w.hosts {
		w.powerOff(h, w.span())
	}
}

func (w *world) anyHurt() bool {
	return slices.ContainsFunc(w.data, func(h *host) bool { return h.disk.hurt })
}

// isSound reports whether that disk may be hurt. The promise is for one at a time.
func (w *world) isSound(h *host) bool {
	return h != w.witness && h.disk.whole() && !h.disk.hurt && w.truth.SystemID != "" && !w.anyHurt() && w.witnessRow().Equal(w.truth) &&
		!slices.ContainsFunc(w.data, func(other *host) bool { return !other.disk.whole() || other.disk.wiped })
}

// tail picks a position on the last timeline, after the last checkpoint and all that was replayed. It is zero if there is none.
func (w *world) tail(h *host) int {
	data := h.disk.data
	first := max(len(data.pages), data.oldest) + 1
	if s := h.server; s != nil && s.standby {
		first = max(first, s.replayed+1)
	}
	for first <= len(data.wal) && data.wal[first-2].timeline != data.wal.timeline() {
		first++
	}
	if first > len(data.wal) || data.shutDown {
		return 0
	}
	return max(first, len(data.wal)-w.IntN(20))
}

// damageWAL overwrites a few bytes. A standby may run on.
func (w *world) damageWAL(h *host, span time.Duration) {
	if !w.isSound(h) || w.tail(h) == 0 {
		return
	}
	if !h.disk.data.standby || h.name == w.truth.Primary || h.disk.state.Fenced() || w.chance(0.5) {
		w.powerOff(h, span)
	}
	w.overwriteTail(h)
}

func (w *world) overwriteTail(h *host) {
	if at := w.tail(h); at != 0 {
		w.log(h, "FAULT: its WAL is damaged at position %d of %d", at, len(h.disk.data.wal))
		h.disk.data.unreadable, h.disk.hurt = at, true
		h.disk.data.unlogged = !h.disk.data.standby && at < len(h.disk.data.wal)
	}
}

// resendDamage restarts a standby, which is then sent damaged bytes in place of WAL that it has replayed.
func (w *world) resendDamage(h *host, _ time.Duration) {
	if data := h.disk.data; w.isSound(h) && w.healthy() && data.standby && len(data.pages) > max(data.oldest, 1) {
		w.killServer(h, 0)
		w.log(h, "FAULT: is sent damaged WAL for position %d", len(data.pages))
		data.unreadable, data.resent, h.disk.hurt = len(data.pages), true, true
	}
}

// loseWALTail is a disk that has lied about a flush.
func (w *world) loseWALTail(h *host, span time.Duration) {
	if !w.isSound(h) {
		return
	}
	w.powerOff(h, span)
	if at := w.tail(h); at != 0 {
		w.log(h, "FAULT: its WAL is lost from position %d of %d on", at, len(h.disk.data.wal))
		h.disk.data.cutAt(at - 1)
		h.disk.hurt = true
	}
}

func (d disk) snapshot() disk {
	if d.data != nil {
		data := *d.data
		data.wal = slices.Clip(data.wal)
		d.data = &data
	}
	return d
}

func (w *world) takeSnapshots() {
	for _, h := range w.data {
		if h.disk.whole() && !h.disk.hurt && h.disk.state.Record.SystemID != "" {
			h.snapshots = append(h.snapshots, h.disk.snapshot())
		}
	}
}

// rollBackDisk spares a fenced node. A promotion that counts on its fence may be on its way to the witness.
func (w *world) rollBackDisk(h *host, span time.Duration) {
	if !w.isSound(h) || len(h.snapshots) == 0 || h.disk.state.Fenced() {
		return
	}
	w.powerOff(h, span)
	h.disk = pick(w, h.snapshots)
	h.disk.hurt, h.snapshots = true, nil
	w.log(h, "FAULT: its disk is rolled back to position %d, and version %d of the record", len(h.disk.data.wal), h.disk.state.Record.Version)
}

// loseState mirrors the agent, which has a second copy of what a rebuild needs.
func (w *world) loseState(h *host, span time.Duration) {
	if !w.isSound(h) || h.agent == nil {
		return
	}
	pick(w, []fault{(*world).killAgent, (*world).powerOff})(w, h, span)
	w.log(h, "FAULT: its state is lost")
	h.disk.state = report.BlankState()
}
