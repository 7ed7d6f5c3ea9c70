package simulation

import (
	"slices"
	"strings"
	"time"
)

// scenarios are chains of faults that chance alone would take millions of seeds to line up. They only
// choose when to strike: the checks know nothing of them.
var scenarios = []func(*world){
	(*world).falseAlarm, (*world).fickleStandby, (*world).onlyCopyLost, (*world).forgottenPromotion,
	(*world).dirtyBlackout, (*world).hurtStandby, (*world).hurtWhileAlone,
	(*world).unreadableCommits, (*world).oldDiskBootsAlone, (*world).oldAnswer,
	func(w *world) { w.resendDamage(w.standbyBut(nil), 0) },
}

// long outlasts anything that the agents do in response to a fault.
const long = 25 * time.Second

// falseAlarm brings the primary back while the winner's commit of its promotion is still to come.
func (w *world) falseAlarm() {
	primary := w.host(w.truth.Primary)
	w.isolate(primary, long)
	winner := w.untilSomeoneSays("taking over")
	if winner == nil {
		return
	}
	w.freeze(winner, long/2+w.upTo(long/4))
	other := w.standbyBut(winner)
	w.reconnect(primary, other)
	pick(w, []fault{(*world).stallReplay, (*world).killServer, (*world).wipeData})(w, other, w.upTo(time.Second))
}

// fickleStandby has a standby leave, return and leave, while the primary is slow to change the set.
func (w *world) fickleStandby() {
	standby := w.standbyBut(nil)
	w.stallStream(standby, w.timing.Detection+w.upTo(long/4))
	if primary := w.untilSomeoneSays("requiring"); primary != nil {
		pick(w, []fault{(*world).stallCheckpointer, (*world).stallSenders})(w, primary, w.span())
	}
	if primary := w.untilSomeoneSays("recording"); primary != nil && w.chance(0.5) {
		w.delayWrites(primary, long/4+w.upTo(long/4))
		w.stallStream(standby, long/2)
	}
}

// onlyCopyLost takes the primary, and the disk of the one standby that has the latest commits.
func (w *world) onlyCopyLost() {
	behind := w.standbyBut(nil)
	w.stallStream(behind, w.timing.Detection)
	w.pass(w.upTo(w.timing.Detection))
	w.powerOff(w.host(w.truth.Primary), long/2)
	w.wipeData(w.standbyBut(behind), w.upTo(time.Second))
}

// forgottenPromotion wipes the witness when the only trace of a promotion is a reply on its way.
func (w *world) forgottenPromotion() {
	primary := w.host(w.truth.Primary)
	w.isolate(primary, long)
	winner := w.untilSomeoneSays("taking over")
	if winner == nil {
		return
	}
	if w.chance(0.5) {
		// The commit's own reply is late.
		w.untilTheRecordChanges()
		w.delayReplies(winner, long/2)
		w.pass(w.timing.Poll)
	} else {
		// That reply is lost, and a later read's is late.
		w.cut(w.witness, winner, long)
		w.pass(2 * w.timing.Detection)
		w.reconnect(w.witness, winner)
		w.delayReplies(winner, long/2)
		w.pass(w.timing.Detection)
	}
	w.wipeWitness(nil, w.upTo(time.Second))
	w.reconnect(w.witness, primary)
	w.untilTheRecordChanges()
	w.cut(winner, w.witness, long/2)
}

var losses = []fault{(*world).damageWAL, (*world).loseWALTail, (*world).rollBackDisk}

// dirtyBlackout takes the power from all hosts, and some WAL from one.
func (w *world) dirtyBlackout() {
	w.takeSnapshots()
	w.pass(w.upTo(w.timing.Detection))
	pick(w, losses)(w, pick(w, w.data), w.span())
	w.powerOffAll(nil, 0)
}

// hurtStandby has a standby lose WAL that it has confirmed, and then loses the primary, or does not.
func (w *world) hurtStandby() {
	standby := w.standbyBut(nil)
	w.takeSnapshots()
	w.stallStream(w.standbyBut(standby), w.upTo(w.timing.Detection))
	w.stallReplay(standby, w.timing.Detection)
	w.pass(w.upTo(w.timing.Detection))
	pick(w, losses)(w, standby, w.upTo(time.Second))
	if w.pass(w.upTo(2 * time.Second)); w.chance(0.8) {
		w.powerOff(w.host(w.truth.Primary), long)
	}
}

// hurtWhileAlone has a primary lose WAL while its sync set is empty, and its standbys are out of reach.
func (w *world) hurtWhileAlone() {
	w.takeSnapshots()
	if w.chance(0.5) {
		w.switchOver(w.witness, 0)
	} else {
		w.stallStream(w.standbyBut(nil), 2*w.timing.Detection)
	}
	w.runUntil(long, func() bool { return len(w.truth.Sync) == 0 })
	primary := w.host(w.truth.Primary)
	w.stallCheckpointer(primary, long/2)
	if w.pass(w.upTo(w.timing.Detection)); w.chance(0.5) {
		w.takeSnapshots()
	}
	w.pass(w.upTo(pick(w, []time.Duration{2 * w.timing.Detection, long})))
	for _, h := range w.hosts {
		if h != primary && (h != w.witness || w.chance(0.3)) {
			w.isolate(h, w.upTo(long))
		}
	}
	pick(w, losses)(w, primary, w.upTo(time.Second))
}

// unreadableCommits loses the primary just before the one standby with the latest commits finds them damaged.
func (w *world) unreadableCommits() {
	standby := w.standbyBut(nil)
	if other := w.standbyBut(standby); other != standby {
		w.stallStream(other, w.timing.Detection)
	}
	// Replay must not come upon the damage while the primary still counts as alive.
	w.stallReplay(standby, 2*w.timing.Detection)
	w.pass(w.timing.Detection / 2)
	if w.isSound(standby) && standby.disk.data.standby && standby.name != w.truth.Primary && !standby.disk.state.Fenced() {
		w.overwriteTail(standby)
	}
	w.powerOff(w.host(w.truth.Primary), long)
}

// oldDiskBootsAlone takes a primary back to when its sync set was empty, with nobody there to tell it of later records.
func (w *world) oldDiskBootsAlone() {
	for _, h := range w.data {
		w.stallStream(h, 3*w.timing.Detection)
	}
	w.runUntil(long, func() bool { return len(w.truth.Sync) == 0 })
	w.pass(time.Second)
	w.takeSnapshots()
	w.runUntil(long, w.healthy)
	primary := w.host(w.truth.Primary)
	w.isolate(primary, long)
	w.isolate(w.witness, long)
	w.rollBackDisk(primary, w.upTo(time.Second))
}

// oldAnswer has the standbys repeat what they told the primary before its last start.
func (w *world) oldAnswer() {
	primary := w.host(w.truth.Primary)
	w.powerOff(primary, w.upTo(time.Second))
	if w.untilSomeoneSays("the newest record to be had") != primary {
		return
	}
	for _, h := range w.data {
		if h != primary && h.agent != nil {
			w.repeatReport(h, long)
		}
	}
	w.pass(2 * w.timing.Detection)
	w.loseWALTail(primary, w.upTo(time.Second))
}

func (w *world) untilTheRecordChanges() {
	written := len(w.rows)
	w.runUntil(long, func() bool { return len(w.rows) > written })
}

// untilSomeoneSays returns when an agent has chosen such a step, and has not yet begun it.
func (w *world) untilSomeoneSays(words string) (speaker *host) {
	w.runUntil(long, func() bool {
		for _, h := range w.data {
			if h.agent != nil && strings.Contains(h.agent.why, words) {
				speaker = h
			}
		}
		return speaker != nil
	})
	return speaker
}

func (w *world) pass(span time.Duration) { w.runUntil(span, func() bool { return false }) }

// standbyBut prefers another standby than that one.
func (w *world) standbyBut(unwanted *host) *host {
	standbys := slices.DeleteFunc(slices.Clone(w.data), func(h *host) bool { return h.name == w.truth.Primary || h == unwanted })
	if len(standbys) == 0 {
		return unwanted
	}
	return pick(w, standbys)
}

func (w *world) reconnect(a, b *host) {
	w.log(a, "its link with %s is back", b.name)
	a.cutTo[b.index], b.cutTo[a.index] = 0, 0
}
