package simulation

import (
	"slices"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
)

// weather is how hard a seed is on the cluster. Each draws its own, since a rare bug needs a few
// kinds of fault often, and is masked by the others.
type weather struct {
	stormy bool
	faults []fault
	// These are chances: of a commit at each turn of a server, of a delay, and of a fault in a step.
	load, sluggish, treacherous float64
	// calmAt is when the last fault or delay ends.
	calmAt time.Duration
}

// fault strikes a host for that long.
type fault func(w *world, h *host, span time.Duration)

var allFaults = []fault{
	(*world).powerOff, (*world).killAgent, (*world).killServer, (*world).freeze,
	(*world).isolate, (*world).cutLink, (*world).cutOneWay, (*world).stallStream, (*world).stallReplay,
	(*world).stallCheckpointer, (*world).stallSenders, (*world).delayWrites, (*world).delayReplies,
	(*world).recycleWAL, (*world).wipeData, (*world).wipeWitness, (*world).rollBackWitness,
	(*world).switchOver, (*world).pause, (*world).changeSettings,
	(*world).damageWAL, (*world).loseWALTail, (*world).rollBackDisk, (*world).loseState, (*world).hangDisk,
	(*world).refuseLogins, (*world).blockReplay, (*world).promoteByHand, (*world).losePackets, (*world).powerOffAll,
}

func (w *world) storm(length time.Duration) {
	w.stormy = true
	w.load = pick(w, []float64{0.1, 0.9, 0.9})
	w.sluggish = pick(w, []float64{0, 0.01, 0.05})
	w.treacherous = pick(w, []float64{0, 0.2, 0.5})
	// Most rules are about a lost primary, so one way to lose it is always there.
	w.faults = []fault{pick(w, []fault{(*world).powerOff, (*world).isolate, (*world).freeze, (*world).killServer})}
	for range 1 + w.IntN(5) {
		w.faults = append(w.faults, pick(w, allFaults))
	}
	for range 2 + w.IntN(10) {
		w.after(w.upTo(length), nil, func() { w.strike(w.host(w.truth.Primary)) })
	}
	w.takeSnapshots()
	for range 3 {
		w.after(w.upTo(length), nil, w.takeSnapshots)
	}
	w.after(length, nil, func() {
		w.stormy, w.load = false, 0.9
		w.log(nil, "no more faults begin")
	})
	w.lasting(length)
}

// strike hits the favourite as often as any other host.
func (w *world) strike(favourite *host) {
	if favourite == nil || w.chance(0.5) {
		favourite = pick(w, w.hosts)
	}
	pick(w, w.faults)(w, favourite, w.span())
}

// span often ends just before or just after the detection time.
func (w *world) span() time.Duration {
	detection := w.timing.Detection
	return w.lasting(w.upTo(pick(w, []time.Duration{detection, 2 * detection, 6 * detection})))
}

func (w *world) lasting(span time.Duration) time.Duration {
	w.calmAt = max(w.calmAt, w.now+span)
	return span
}

// delay is brief but for that chance during a storm.
func (w *world) delay(chance float64) time.Duration {
	if w.stormy && w.chance(chance) {
		return w.span()
	}
	return w.upTo(20 * time.Millisecond)
}

// lag is how long a process takes to get round to something.
func (w *world) lag() time.Duration { return w.delay(w.sluggish) }

// transit is how long a request to the witness, or its reply, is under way.
func (w *world) transit(client *host, write bool) time.Duration {
	if !write || client == w.witness {
		return w.delay(0)
	}
	return w.remaining(client.writesDelayed) + w.delay(w.treacherous/2)
}

// ambush may strike between two parts of a step, and returns how long the agent is held up there.
func (w *world) ambush(h *host, step decide.Step) time.Duration {
	chance := w.treacherous / 20
	if step.Commit != nil || step.Store != nil && step.Store.Fenced() {
		chance = w.treacherous / 4
	}
	if w.stormy && w.chance(chance) {
		w.after(0, nil, func() { w.strike(h) })
	}
	return w.delay(chance / 2)
}

// strikeAfter may strike when the record has changed and nobody knows it yet.
func (w *world) strikeAfter(writer *host) {
	if w.stormy && w.chance(w.treacherous/2) {
		w.after(w.delay(0), nil, func() { w.strike(writer) })
	}
}

func (w *world) powerOn(h *host) {
	w.log(h, "boots")
	h.off, h.frozen, h.diskHung, h.config = false, 0, 0, report.State{}
	w.startAgent(h)
}

func (w *world) powerOff(h *host, span time.Duration) {
	if h.off {
		return
	}
	w.log(h, "FAULT: loses power")
	h.off = true
	if h.agent != nil {
		h.agent.end()
	}
	if h.server != nil {
		h.server.end()
	}
	w.after(w.lasting(span), nil, func() { w.powerOn(h) })
}

func (w *world) killAgent(h *host, span time.Duration) {
	if h.agent != nil {
		w.log(h, "FAULT: the agent is killed, and stays down for %.1f s", span.Seconds())
		h.agent.end()
		w.after(span, nil, func() { w.startAgent(h) })
	}
}

func (w *world) killServer(h *host, _ time.Duration) {
	if h.server != nil {
		w.log(h, "FAULT: PostgreSQL crashes")
		h.server.end()
		h.tidying = true
		w.after(w.upTo(300*time.Millisecond), nil, func() { h.tidying = false })
	}
}

func (w *world) extend(until *time.Duration, h *host, span time.Duration, what string) {
	w.log(h, "FAULT: %s for %.1f s", what, span.Seconds())
	*until = max(*until, w.now+w.lasting(span))
}

func (w *world) freeze(h *host, span time.Duration) { w.extend(&h.frozen, h, span, "frozen") }

func (w *world) stallStream(h *host, span time.Duration) {
	w.extend(&h.streamStalled, h, span, "receives no WAL")
}

func (w *world) stallReplay(h *host, span time.Duration) {
	w.extend(&h.replayStalled, h, span, "replays no WAL")
}

func (w *world) stallCheckpointer(h *host, span time.Duration) {
	w.extend(&h.checkpointerStalled, h, span, "its checkpointer heeds no reload")
}

func (w *world) stallSenders(h *host, span time.Duration) {
	w.extend(&h.sendersStalled, h, span, "its WAL senders heed no reload")
}

func (w *world) delayWrites(h *host, span time.Duration) {
	w.extend(&h.writesDelayed, h, span, "its writes of the record are held up")
}

func (w *world) delayReplies(h *host, span time.Duration) {
	w.extend(&h.repliesDelayed, h, span, "the witness's replies are held up")
}

func (w *world) cut(from, to *host, span time.Duration) {
	if from != to {
		w.extend(&from.cutTo[to.index], from, span, "cannot send to "+to.name)
	}
}

func (w *world) cutOneWay(h *host, span time.Duration) { w.cut(h, pick(w, w.hosts), span) }

func (w *world) cutLink(h *host, span time.Duration) {
	other := pick(w, w.hosts)
	w.cut(h, other, span)
	w.cut(other, h, span)
}

func (w *world) isolate(h *host, span time.Duration) {
	for _, other := range w.hosts {
		w.cut(h, other, span)
		w.cut(other, h, span)
	}
}

// recycleWAL is a bulk load that overruns the slots of the standbys that are not connected.
func (w *world) recycleWAL(*host, time.Duration) {
	for _, h := range w.data {
		if s := h.server; s.writable() {
			for range 20 {
				s.write()
			}
			needed := len(s.wal) - 4
			for _, sender := range s.senders {
				needed = min(needed, sender.heard.flushed)
			}
			s.oldest = max(s.oldest, needed)
			w.log(h, "FAULT: recycles its WAL up to position %d", s.oldest)
		}
	}
}

// wipeData spares the last copy of the data, and the last trace of a promotion.
func (w *world) wipeData(h *host, span time.Duration) {
	if h == w.replica {
		w.wipe(h, span)
		return
	}
	if h == w.witness {
		h = pick(w, w.data)
	}
	row := w.witnessRow()
	others := slices.DeleteFunc(slices.Clone(w.data), func(other *host) bool { return other == h })
	if slices.ContainsFunc(others, func(other *host) bool { return other.disk.whole() }) && !w.anyHurt() &&
		(row.Equal(w.truth) || !row.Exists() && w.knowsPrimary(others)) {
		w.wipe(h, span)
	}
}

func (w *world) wipeWitness(_ *host, span time.Duration) {
	if !slices.ContainsFunc(w.data, func(h *host) bool { return !h.disk.state.Record.Exists() }) || w.knowsPrimary(w.data) {
		w.wipe(w.witness, span/4)
	}
}

func (w *world) wipe(h *host, span time.Duration) {
	w.powerOff(h, span)
	w.log(h, "FAULT: its disk is wiped")
	h.disk, h.snapshots = disk{wiped: true}, nil
}

func (w *world) knowsPrimary(among []*host) bool {
	return slices.ContainsFunc(among, func(h *host) bool {
		known := h.disk.state.Record
		return known.Epoch == w.truth.Epoch && known.SystemID == w.truth.SystemID
	})
}

func (w *world) witnessRow() record.Record {
	if data := w.witness.disk.data; data != nil {
		return data.row
	}
	return record.Record{}
}

// rollBackWitness restores a row that every data node has left behind. To a node that has not,
// and to the witness while it hears no other, a restored row looks like the current one.
func (w *world) rollBackWitness(_ *host, span time.Duration) {
	if !w.witnessRow().Exists() {
		return
	}
	row := pick(w, w.rows)
	if slices.ContainsFunc(w.data, func(h *host) bool { return h.disk.state.Record.Version <= row.Version }) {
		return
	}
	w.powerOff(w.witness, span)
	w.log(w.witness, "FAULT: its disk is rolled back to version %d", row.Version)
	w.witness.disk.data.row, w.witness.disk.state = row, report.State{Record: row, Incarnation: row.Incarnation}
}

func (w *world) switchOver(h *host, _ time.Duration) {
	target := pick(w, []string{"", pick(w, w.data).name})
	w.order(h, func(v decide.View) (decide.Step, error) { return decide.Switchover(v, target) })
}

func (w *world) pause(h *host, _ time.Duration) {
	paused := !w.truth.Paused
	w.order(h, func(v decide.View) (decide.Step, error) { return decide.Pause(v, paused) })
}

// changeSettings has every data node restart, which overlaps with whatever else goes wrong.
func (w *world) changeSettings(*host, time.Duration) {
	lowers := w.chance(0.5)
	w.log(nil, "FAULT: a setting needs a restart; it lowers a limit: %t", lowers)
	for _, h := range w.hosts {
		h.outdated, h.lowers = h != w.witness, lowers
	}
}

func (w *world) order(h *host, plan func(decide.View) (decide.Step, error)) {
	if h.agent != nil {
		h.agent.order = plan
	}
}
