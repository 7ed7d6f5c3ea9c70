package simulation

import (
	"flag"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"pgkeel/agent/internal/decide"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed to run")
	onlyKind  = flag.String("only", "", "pass over failures of another kind than this")
	seeds     = flag.Uint64("seeds", 3000, "how many seeds to run; a single one prints its trace")
)

func TestMain(m *testing.M) {
	// The heap is tiny and the garbage is much, so by default a third of the time goes to collecting it.
	debug.SetGCPercent(1000)
	m.Run()
}

// deadline is simulated time, and outlasts a switchover that has to be given up.
const deadline = 2 * decide.SwitchoverLimit

// run takes a cluster from blank disks through a storm and back to health, and then through a
// loss that lasts.
func (w *world) run() {
	w.load = 0.9
	for _, h := range w.hosts {
		w.after(w.upTo(time.Second), nil, func() { w.powerOn(h) })
	}
	plotted := w.chance(0.4)
	if plotted || w.chance(0.9) {
		w.expect("the first boot does not end", w.healthy)
	}

	if !plotted || w.chance(0.3) {
		w.storm(10*time.Second + w.upTo(30*time.Second))
	}
	if plotted && w.broken == nil && w.replica != nil && w.chance(0.3) {
		w.onlyTheReplicaIsAhead()
	} else if plotted && w.broken == nil {
		pick(w, scenarios)(w)
	}
	w.runUntil(time.Hour, func() bool { return w.now > w.calmAt })
	w.expect("the cluster does not heal", func() bool {
		if w.truth.Paused {
			w.order(w.witness, func(v decide.View) (decide.Step, error) { return decide.Pause(v, false) })
		}
		return w.healthy() || w.beyondRepair()
	})
	if w.broken == nil && w.healthy() && w.replica != nil && w.chance(0.6) {
		w.doWithoutTheReplica()
	}
	if w.broken == nil && w.healthy() {
		pick(w, []func(){w.loseOne, w.loseOne, w.loseOne, w.loseThePrimaryOfALimpingCluster, w.stallEachPrimary})()
	}
}

const forever = time.Hour

// loseOne checks promise 3.
func (w *world) loseOne() {
	victim, primary := pick(w, w.hosts), w.host(w.truth.Primary)
	if w.spec.Strict() && len(w.data) == 2 {
		victim = w.witness
	}
	pick(w, []fault{(*world).powerOff, (*world).isolate, (*world).freeze, (*world).stallStream, (*world).hangDisk, (*world).losePackets, func(w *world, h *host, span time.Duration) {
		w.cut(primary, h, span)
	}})(w, victim, forever)
	if victim == w.witness && max(victim.packetsLost, victim.diskHung) <= w.now && w.chance(0.5) {
		// Losing both at once may leave a fence behind, and only the witness can lift that.
		w.pass(2 * w.timing.Detection)
		w.powerOff(primary, w.span())
	}
	w.expectCommits()
}

// loseThePrimaryOfALimpingCluster checks that a node which is of no use stands in nobody's way.
func (w *world) loseThePrimaryOfALimpingCluster() {
	switch standby := w.standbyBut(nil); {
	case w.spec.Strict():
		w.loseOne()
		return
	case len(w.data) == 2:
		w.blockReplay(standby, forever)
	case w.chance(0.5):
		w.stallReplay(standby, forever)
	default:
		w.hangDisk(w.host(w.truth.Primary), forever)
	}
	w.expectCommits()
	w.expect("no standby joins the set", func() bool { return len(w.truth.Sync) > 0 })
	w.pass(w.timing.Detection)
	w.powerOff(w.host(w.truth.Primary), forever)
	w.expectCommits()
}

// stallEachPrimary checks that a load which silences whichever node serves it starts no loop of failovers.
func (w *world) stallEachPrimary() {
	const stalls = 12
	if w.timing.Detection > time.Second {
		w.loseOne()
		return
	}
	before := w.truth.Epoch
	for range stalls {
		w.freeze(w.host(w.truth.Primary), 1500*time.Millisecond)
		w.pass(2 * time.Second)
		w.expect("the cluster does not heal after a stall", w.healthy)
	}
	if failovers := w.truth.Epoch - before; failovers > stalls/2 {
		w.fail(liveness, "%d short stalls cost %d failovers", stalls, failovers)
	}
}

func (w *world) expectCommits() {
	noticed := w.now + w.timing.Stall() + w.timing.Detection
	w.expect("commits do not resume", func() bool { return w.lastAcknowledged > noticed })
}

func (w *world) expect(otherwise string, goal func() bool) {
	if w.runUntil(deadline, goal) || w.broken != nil {
		return
	}
	for _, h := range w.hosts {
		if h.agent != nil {
			w.log(h, "last said: %q", h.agent.why)
		}
	}
	w.fail(liveness, "%s", otherwise)
}

func traceOf(seed uint64) string {
	var trace strings.Builder
	newWorld(seed, &trace).run()
	return trace.String()
}

func TestSimulation(t *testing.T) {
	var promotions, waiting uint64
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		w := newWorld(seed, nil)
		w.run()
		if w.broken != nil && (*onlyKind == "" || w.broken.kind == *onlyKind) {
			t.Fatalf("\n%s\nseed %d is %s: %s\nreplay it with: go test -C images/agent ./internal/decide/simulation -run 'Simulation$' -v -seeds 1 -seed %[2]d",
				traceOf(seed), seed, w.broken.kind, w.broken.what)
		}
		promotions += max(w.truth.Epoch, 1) - 1
		if w.beyondRepair() {
			waiting++
		}
	}
	if *seeds == 1 {
		t.Log("\n" + traceOf(*firstSeed))
	}
	t.Logf("%d seeds, %d promotions; %d seeds lost so many disks that the cluster has to wait", *seeds, promotions, waiting)
}

func TestSimulationRepeatsItself(t *testing.T) {
	var traces []string
	for seed := range uint64(20) {
		trace := traceOf(seed)
		require.Equal(t, trace, traceOf(seed))
		require.False(t, slices.Contains(traces, trace), "seed %d repeats another", seed)
		traces = append(traces, trace)
	}
}
