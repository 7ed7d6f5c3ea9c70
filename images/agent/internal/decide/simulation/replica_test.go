package simulation

import (
	"time"

	"pgkeel/agent/internal/decide"
)

// doWithoutTheReplica checks that a read replica which is dead or slow for good stands in nobody's way.
// The loss of another host follows.
func (w *world) doWithoutTheReplica() {
	if w.chance(0.2) {
		w.outvoteTheReplica()
		return
	}
	w.replicaLost = true
	pick(w, []fault{(*world).powerOff, (*world).freeze, (*world).stallStream, (*world).stallReplay, (*world).hangDisk})(w, w.replica, forever)
	w.pass(w.upTo(2 * w.timing.Detection))
	switch before, primary := w.truth.Epoch, w.host(w.truth.Primary); w.IntN(4) {
	case 0:
		w.changeSettings(nil, 0)
	case 1:
		w.expect("a switchover waits for the read replica", func() bool {
			// The order is refused while the witness's last answer is late.
			if primary.agent.order = nil; w.truth.Epoch == before {
				w.order(primary, func(v decide.View) (decide.Step, error) { return decide.Switchover(v, "") })
			}
			return w.truth.Epoch > before
		})
	case 2:
		w.wipeWitness(nil, time.Second)
		w.pass(time.Second)
	default:
		w.powerOff(w.replica, forever)
		w.powerOffAll(nil, 0)
	}
	w.expect("the cluster does not heal without its read replica", w.healthy)
}

// outvoteTheReplica loses the primary, which the read replica goes on saying that it sees.
func (w *world) outvoteTheReplica() {
	before := w.truth.Epoch
	w.repeatReport(w.replica, 2*long)
	w.powerOff(w.host(w.truth.Primary), long)
	w.expect("a failover waits for the read replica", func() bool { return w.truth.Epoch > before })
	w.expect("the cluster does not heal", func() bool { return w.now > w.calmAt && w.healthy() })
}

func (w *world) repeatReport(h *host, span time.Duration) {
	h.stuckReport = h.agent.report
	w.extend(&h.reportStuck, h, span, "repeats its last report")
}

// onlyTheReplicaIsAhead gives it WAL that the standbys lack, and then loses the primary, or the end of its WAL.
// It may return only under the next primary.
func (w *world) onlyTheReplicaIsAhead() {
	for _, h := range w.data {
		w.stallStream(h, w.timing.Detection)
	}
	w.pass(w.upTo(w.timing.Detection))
	w.isolate(w.replica, w.upTo(2*long))
	pick(w, []fault{(*world).powerOff, (*world).loseWALTail})(w, w.host(w.truth.Primary), pick(w, []time.Duration{w.span(), w.timing.Poll}))
	if w.pass(long / 2); w.chance(0.5) {
		w.switchOver(w.witness, 0)
	}
}
