package e2e

import (
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

var (
	soakFor      = flag.Duration("soak", 0, "how long TestSoak goes on")
	soakFaults   = flag.Int("soak.faults", 0, "the number of faults after which it ends early; 0 is no limit")
	soakSeed     = flag.Uint64("soak.seed", 0, "the seed of its choices; 0 picks one")
	soakTopology = flag.String("soak.topology", "three-node", "its topology")
	soakProfile  = flag.String("soak.profile", "default", "its failover profile")
)

// soak is one run's choices, and its count of the faults that took effect.
type soak struct {
	lab
	random                  *rand.Rand
	overlapping, destroying deck
	byKind                  map[string]int
	faults                  int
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
	vars := cluster.Vars{"topology": *soakTopology, "failover": cluster.Vars{"profile": *soakProfile}}
	s := soak{
		lab:    lab{cluster.Start(t, cluster.Options{Vars: vars})},
		random: rand.New(rand.NewPCG(seed, 0)), overlapping: deck{all: overlapping}, destroying: deck{all: destroying()}, byKind: map[string]int{},
	}
	s.awaitJob(t, "backup")
	first, began := s.WaitHealthy(t).Epoch, time.Now()

	for time.Since(began) < *soakFor && !t.Failed() && (*soakFaults == 0 || s.faults < *soakFaults) {
		t.Run("round", s.round)
		t.Logf("%d faults so far, in %s", s.faults, time.Since(began).Round(time.Second))
	}
	for _, kind := range slices.Sorted(maps.Keys(s.byKind)) {
		t.Logf("%4d %s", s.byKind[kind], kind)
	}
	t.Logf("%d faults, %d promotions, seed %d", s.faults, s.Status(t).Epoch-first, seed)
	require.Positive(t, s.faults, "no fault took effect")
	if !t.Failed() {
		t.Run("the repository has every row", s.everyLedgerIsRestored)
	}
}

func (s *soak) round(t *testing.T) {
	s.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		s.watchForFalseHealth(t, rows.AlsoDemanding(t))
		// Only a healthy cluster has a second copy of what a fault destroys.
		first := &s.destroying
		if s.random.IntN(4) == 0 {
			first = &s.overlapping
		}
		s.wave(t, first, before.Primary, rows)
		// The later waves hit a cluster that is still booting, cloning or catching up.
		for range 1 + s.random.IntN(5) {
			s.wave(t, &s.overlapping, before.Primary, rows)
		}
	})
	if alerts(s.Status(t), "copy_kept") {
		step(t, "a copy was kept")
		s.removeKeptCopies(t)
	}
}

// wave hits each node once at most, so that no node loses power while its disk hangs.
func (s *soak) wave(t *testing.T, from *deck, primary string, rows *ledger.Ledger) {
	type standing struct {
		kind string
		end  ending
	}
	var faults []standing
	spared := s.Nodes()
	for range 1 + s.random.IntN(len(spared)) {
		fault := from.deal(s.random)
		from = &s.overlapping
		node := s.pick(spared, fault.roles, primary)
		aim := target{node: node, primary: primary, rows: rows, coin: s.random.IntN(2) == 0}
		aim.other = except(s.Nodes(), node)[s.random.IntN(len(s.Nodes())-1)]
		// Up to the detection time and beyond, so that faults land in every phase of a failover.
		linger := time.Duration(s.random.IntN(4000)) * time.Millisecond
		if node == "" {
			continue
		}
		step(t, "%s %s: %s (%s)", time.Now().UTC().Format("15:04:05.000"), node, fault.name, aim.other)
		if end := fault.strike(t, s.lab, aim); end != nil {
			faults, spared = append(faults, standing{fault.name, end}), except(spared, node)
			time.Sleep(linger)
		}
	}
	if s.random.IntN(5) == 0 && len(faults) > 0 {
		step(t, "the faults stand until writes go on, or past every limit")
		outlast(rows)
	}
	for _, i := range s.random.Perm(len(faults)) {
		if faults[i].end() {
			s.faults++
			s.byKind[faults[i].kind]++
		}
	}
	step(t, "%s the wave has ended", time.Now().UTC().Format("15:04:05.000"))
}

// pick returns one of the nodes that had such a role when the round began, or none. The primary has two lots.
func (s *soak) pick(nodes, roles []string, primary string) string {
	var lots []string
	for _, node := range nodes {
		switch {
		case node == primary && slices.Contains(roles, "primary"):
			lots = append(lots, node, node)
		case node == "witness" && slices.Contains(roles, "witness"), node != "witness" && node != primary:
			lots = append(lots, node)
		}
	}
	if lot := s.random.Float64(); len(lots) > 0 {
		return lots[int(lot*float64(len(lots)))]
	}
	return ""
}

// outlast gives the cluster time to act on a stall, and a false "healthy" time to show.
func outlast(rows *ledger.Ledger) {
	for end := time.Now().Add(pastEveryLimit + 2*grace); time.Now().Before(end); {
		earlier := len(rows.Report().Acknowledged)
		if time.Sleep(time.Second); len(rows.Report().Acknowledged) > earlier+25 {
			return
		}
	}
}

func (c lab) everyLedgerIsRestored(t *testing.T) {
	const ledgers = `SELECT count(*) || ' ledgers, ' || md5(string_agg(query_to_xml(
			format('SELECT md5(string_agg(r::text, '','' ORDER BY r::text)) FROM %I r', tablename), false, true, '')::text, '' ORDER BY tablename))
		FROM pg_tables WHERE tablename LIKE 'ledger%'`
	want := query(t, c.URI(t, "app", "read_write"), ledgers)
	c.Run(t, "witness", "sudo pgkeel backup --wal")
	restored := cluster.Start(t, cluster.Options{Vars: patient(cluster.Vars{"restore_from": cluster.Vars{"name": c.Var("name")}})})
	assert.Equal(t, want, query(t, restored.URI(t, "app", "read_write"), ledgers))
	t.Log(want)
}
