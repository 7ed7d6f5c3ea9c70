package simulation

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
)

// agent mirrors package loop, with a pause wherever that one can be held up.
type agent struct {
	process
	w        *world
	watch    *decide.Watch
	task     *task
	seeding  string
	unloaded bool
	order    func(decide.View) (decide.Step, error)

	// These are what the agent last published.
	report    *report.Report
	published time.Duration
	why       string
	quiet     bool

	probes decide.Probes
	// saving is the rest of a step whose store hangs.
	saving *decide.Step

	peers           map[string]decide.Heard[report.Report]
	primaryAnswered map[string]time.Time
	asked           map[*host]time.Duration

	row                   decide.Heard[record.Record]
	rowAsked, rowInDemand bool
}

func (w *world) startAgent(h *host) {
	if h.off || h.agent != nil {
		return
	}
	a := &agent{
		process: process{host: h}, w: w, watch: decide.NewWatch(w.spec, h.name, fmt.Sprint(w.unique())), unloaded: true,
		peers: map[string]decide.Heard[report.Report]{}, primaryAnswered: map[string]time.Time{}, asked: map[*host]time.Duration{},
	}
	h.agent = a
	a.rest(a.loop)
	a.rest(a.pollPeers)
	a.rest(a.probe)
	if h != w.witness {
		a.rest(a.pollWitness)
	}
}

func (a *agent) end() { a.ended, a.host.agent = true, nil }

func (a *agent) rest(then func()) { a.w.after(a.w.upTo(3*a.w.timing.Poll), &a.process, then) }

func (a *agent) loop() {
	if step := a.saving; step != nil && a.host.diskHung <= a.w.now {
		a.saving = nil
		a.carryOut(*step, a.parts(*step, a.report.Server.Phase), func(bool) { a.loop() })
		return
	}
	a.collectTask()
	if a.host != a.w.witness {
		a.look(a.peers, true)
		return
	}
	peers := maps.Clone(a.peers)
	a.askWitness(nil, func(answered bool) { a.look(peers, answered) })
}

func (a *agent) look(peers map[string]decide.Heard[report.Report], rowCounts bool) {
	w, h := a.w, a.host
	o := decide.Observation{
		Now: w.clock(), State: h.disk.state, Server: h.observe(a.unloaded), Peers: peers, PrimaryAnswered: a.primaryAnswered, Witness: a.row,
		Informed: a.rowAsked && a.askedAll(), Busy: a.task.doing(), Seeding: a.seeding, PoolerIdle: a.quiet,
		Probes: a.probes, Links: w.links(h),
	}
	if h.outdated && o.Server.Phase == report.Running {
		o.Server.PendingRestart, o.Server.LowersLimit = []string{"a setting"}, h.lowers
	}
	if !rowCounts {
		o.Witness.At = time.Time{}
	}
	view := a.watch.View(o)
	step := decide.Next(view)
	if a.saving != nil {
		step = decide.Step{Why: "its disk has yet to take the state"}
	} else if a.order != nil && view.Informed {
		if ordered, err := a.order(view); err == nil {
			step = ordered
		}
		a.order = nil
	}

	heard, repeated := view.Report, step.Why == a.why
	a.report, a.published, a.why = &heard, w.now, step.Why
	a.quiet = h != w.replica && view.Routes.Hold && (a.quiet || w.chance(0.5))
	if step.Why != "" && (!repeated || !step.Waits()) {
		w.log(h, "%s", describe(step))
	}

	parts := []part{}
	if a.unloaded {
		parts = append(parts, func(done func(bool)) { a.load(o.Server.Phase, func(bool) { done(true) }) })
	}
	if !step.Waits() {
		a.watch.Taking(step)
		parts = append(parts, a.parts(step, o.Server.Phase)...)
	}
	a.carryOut(step, parts, func(ok bool) {
		if ok && !step.Waits() && !repeated {
			w.after(w.upTo(10*time.Millisecond), &a.process, a.loop)
		} else {
			a.rest(a.loop)
		}
	})
}

func (a *agent) askedAll() bool {
	return !slices.ContainsFunc(a.w.hosts, func(h *host) bool {
		_, asked := a.asked[h]
		return !asked && h != a.host && h != a.w.replica
	})
}

func describe(step decide.Step) string {
	if step.Do == "" {
		return step.Why
	}
	return fmt.Sprintf("%s: %s", step.Do, step.Why)
}

// part is a piece of a step. It calls done with whether it has succeeded.
type part func(done func(ok bool))

// carryOut lets faults strike before each part.
func (a *agent) carryOut(step decide.Step, parts []part, done func(ok bool)) {
	if len(parts) == 0 {
		done(true)
		return
	}
	a.w.after(a.w.ambush(a.host, step), &a.process, func() {
		parts[0](func(ok bool) {
			if ok {
				a.carryOut(step, parts[1:], done)
			} else {
				done(false)
			}
		})
	})
}

// parts mirrors agent.carryOut.
func (a *agent) parts(step decide.Step, phase report.Phase) (parts []part) {
	add := func(wanted bool, p part) {
		if wanted {
			parts = append(parts, p)
		}
	}
	add(step.Commit != nil, func(done func(bool)) { a.commit(*step.Commit, done) })
	add(step.Seed != nil, func(done func(bool)) { a.seed(*step.Seed, done) })
	add(step.Store != nil, func(done func(bool)) {
		if a.host.diskHung > a.w.now {
			a.saving = &decide.Step{Store: step.Store, Do: step.Do}
		} else {
			a.store(*step.Store)
		}
		done(a.saving == nil)
	})
	add(step.Store != nil || step.Do == action.Reload, func(done func(bool)) {
		a.unloaded = a.unloaded || step.Do == action.Reload
		a.load(phase, done)
	})
	add(step.Do == action.BeginSeeding, a.beginSeeding)
	add(step.Do != "" && step.Do != action.BeginSeeding, func(done func(bool)) { a.act(step.Do); done(true) })
	return parts
}

func (a *agent) store(state report.State) {
	if state.Record.Epoch != a.host.disk.state.Record.Epoch {
		a.task.abandonCopy()
	}
	a.host.disk.state = state
}

func (a *agent) load(phase report.Phase, done func(ok bool)) {
	h, state, s := a.host, a.host.disk.state, a.host.server
	changed := h.config.Upstream != state.Upstream || h.config.Admit != state.Admit || len(h.config.Barred) != len(state.Barred) || !slices.Equal(h.config.Required, state.Required)
	h.config, a.unloaded = state, a.unloaded || changed
	switch {
	case !a.unloaded || phase == report.Stopped:
		a.unloaded = false
		done(true)
	case phase == report.Starting:
		if changed && s != nil {
			s.reload()
		}
		done(true)
	case !s.answers():
		done(false)
	default:
		s.reload()
		deadline := a.w.now + a.w.timing.Request()
		a.w.await(&a.process, func() bool { return s.postmasterDue == 0 || a.w.now > deadline }, func() {
			a.unloaded = s.postmasterDue > 0
			done(!a.unloaded)
		})
	}
}

// probe mirrors the loop's probes, but for the WAL that they write.
func (a *agent) probe() {
	a.rest(a.probe)
	s, now := a.host.server, a.w.clock()
	if s != nil && !s.refuses {
		a.probes.LoggedIn = now
	}
	if s.writable() && a.host.diskHung <= a.w.now {
		a.probes.Committed = now
	}
}

// pollPeers mirrors peer.Poller.
func (a *agent) pollPeers() {
	a.rest(a.pollPeers)
	for _, peer := range a.w.hosts {
		if peer != a.host {
			a.poll(peer)
		}
	}
}

func (a *agent) poll(peer *host) {
	w, sent, theirs := a.w, a.w.now, peer.agent
	var heard *report.Report
	delay := w.lag()
	switch {
	case !w.talks(a.host, peer):
		delay = w.timing.Detection
	case theirs == nil && peer != w.replica && peer.server.writable() && peer.diskHung <= w.now:
		a.primaryAnswered[peer.name] = w.clock()
	case peer.reportStuck > w.now:
		heard = peer.stuckReport
	case theirs != nil && w.now-theirs.published < w.timing.Detection:
		heard = theirs.report
	}
	w.after(delay, &a.process, func() {
		newest := a.asked[peer]
		if heard != nil && sent > newest {
			newest, a.peers[peer.name] = sent, decide.Heard[report.Report]{Value: *heard, At: w.clock()}
		}
		a.asked[peer] = newest
	})
}
