package e2e

import (
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

var (
	soakFor      = flag.Duration("soak", 0, "how long TestSoak goes on")
	soakFaults   = flag.Int("soak.faults", 0, "the number of faults after which it ends early; 0 is no limit")
	soakSeed     = flag.Uint64("soak.seed", 0, "the seed of its choices; 0 picks one")
	soakTopology = flag.String("soak.topology", "three-node", "its topology")
)

// injection strikes a node, and returns what ends it, or nil if it did not strike.
type injection struct {
	name   string
	strike func(t *testing.T, c lab, node, other string) ending
}

// ending ends a fault, and reports whether that took effect.
type ending func() bool

func fromOutside(fault, cure cluster.Fault) injection {
	return injection{string(fault), func(t *testing.T, c lab, node, _ string) ending {
		c.Inject(t, fault, node)
		back := undo(t, func() { c.Inject(t, cure, node) })
		return func() bool { back(); return true }
	}}
}

// attempt may fail: an earlier fault can have stopped what it aims at, or made the cluster refuse it.
func (c lab) attempt(node, command string) ending {
	if _, err := c.SSH(node, command, ""); err != nil {
		return nil
	}
	return func() bool { return true }
}

func killUnit(unit string) injection {
	return injection{"kill " + unit, func(_ *testing.T, c lab, node, _ string) ending {
		pids, err := c.running(node, unit)
		if err != nil {
			return nil
		}
		return c.attempt(node, killing([]string{unit}, pids))
	}}
}

func cutLink(hook, side string) injection {
	return injection{"cut " + hook, func(t *testing.T, c lab, node, other string) ending {
		if _, err := c.SSH(node, "true", ""); err != nil {
			return nil
		}
		reconnect := c.drop(t, node, hook, side+c.Address(other))
		return func() bool {
			defer reconnect()
			return c.hasDropped(node) == nil
		}
	}}
}

var injections = []injection{
	fromOutside(cluster.PowerOff, cluster.PowerOn),
	fromOutside(cluster.PowerOff, cluster.PowerOn),
	fromOutside(cluster.Freeze, cluster.Thaw),
	fromOutside(cluster.Isolate, cluster.Heal),
	cutLink("input", "ip saddr "),
	cutLink("output", "ip daddr "),
	killUnit("pgkeel-postgresql"),
	killUnit("pgkeel"),
	killUnit("pgkeel-pgbouncer@read_write"),
	{"switchover", func(_ *testing.T, c lab, node, _ string) ending {
		return c.attempt(node, "sudo timeout 10 pgkeel switchover")
	}},
}

// TestSoak breaks a cluster in rounds of overlapping faults. The seed fixes the choices, not the races.
func TestSoak(t *testing.T) {
	if *soakFor == 0 {
		t.Skip("it runs for as long as it is told to: use `make soak`")
	}
	seed := *soakSeed
	if seed == 0 {
		seed = rand.Uint64()
	}
	t.Logf("seed %d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	c := lab{cluster.Start(t, cluster.Options{Vars: cluster.Vars{"topology": *soakTopology}})}
	first := c.WaitHealthy(t).Epoch

	faults := 0
	for end := time.Now().Add(*soakFor); time.Now().Before(end) && !t.Failed() && (*soakFaults == 0 || faults < *soakFaults); {
		t.Run("round", func(t *testing.T) {
			c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) { faults += c.soakRound(t, random, before.Primary) })
		})
		t.Logf("%d faults so far", faults)
	}
	t.Logf("%d faults, %d promotions, seed %d", faults, c.Status(t).Epoch-first, seed)
	require.Positive(t, faults, "no fault took effect")
}

func (c lab) soakRound(t *testing.T, random *rand.Rand, primary string) (faults int) {
	// A lost disk on top of other faults can take the only copy of a commit with it.
	if random.IntN(8) == 0 {
		node := c.Nodes()[random.IntN(len(c.Nodes()))]
		step(t, "%s: wipe", node)
		c.wipe(t, node)
		return 1
	}
	// The later waves hit a cluster that is still booting, rewinding or catching up.
	for range 1 + random.IntN(5) {
		faults += c.soakWave(t, random, primary)
	}
	return faults
}

func (c lab) soakWave(t *testing.T, random *rand.Rand, primary string) (faults int) {
	nodes := c.Nodes()
	random.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	if random.IntN(3) == 0 {
		nodes = append([]string{primary}, except(nodes, primary)...)
	}
	var ends []ending
	for _, node := range nodes[:1+random.IntN(len(nodes))] {
		injection, other := injections[random.IntN(len(injections))], except(nodes, node)[random.IntN(len(nodes)-1)]
		step(t, "%s: %s (%s)", node, injection.name, other)
		// Up to the detection time and beyond, so that faults land in every phase of a failover.
		linger := time.Duration(random.IntN(4000)) * time.Millisecond
		if end := injection.strike(t, c, node, other); end != nil {
			ends = append(ends, end)
			time.Sleep(linger)
		}
	}
	for _, i := range random.Perm(len(ends)) {
		if ends[i]() {
			faults++
		}
	}
	return faults
}
