package report

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// onTarget returns made-up samples that meet every target, most of them exactly.
func onTarget() Samples {
	s := Samples{
		Throughput:  Throughput{Rates: slices.Repeat([]Rate{{Path: ReadWrite, TPS: 900, P99: 20}, {Path: PatroniStack, TPS: 900, P99: 20}}, 3)},
		Footprints:  Footprints{{Default, "primary", 30, 40, 2}, {Default, "standby", 30, 10, 1}, {Instant, "primary", 30, 50, 9}},
		Saturations: Saturations{{Setup: Default, Rounds: []Round{{Seconds: 900}, {Seconds: 900}}}, {Setup: Instant, Failovers: 2, Rounds: []Round{{Seconds: 1800}}}},
		Dumps:       Dumps{Runs: slices.Repeat([]Dump{{Jobs: 1, Seconds: 8.1}, {Jobs: 2, Seconds: 5}}, 3)},
		Rejoins: slices.Concat(
			slices.Repeat(Rejoins{{Outage: Outage{Seconds: 4}, Size: Crowded, CrowdSeconds: 4}}, FullRuns),
			slices.Repeat(Rejoins{{Outage: Outage{Seconds: 4.5}, Size: Tenfold, Checkpointing: true, RejoinSeconds: 6, Method: "rewind"}}, FullRuns),
			Rejoins{{Size: Small, RejoinSeconds: 4, Method: "rewind"}},
			slices.Repeat(Rejoins{{Outage: Outage{Seconds: 4}, Size: Impatient}}, FullRuns)),
		Cuts: slices.Concat(
			Cuts{{Outage{Setup: Instant, Promotions: 1}, 1, true}, {Outage{Setup: Instant}, 1, true}, {Outage{Setup: Default, Promotions: 1}, 4, false}},
			slices.Repeat(Cuts{{Outage{Setup: Default}, 2, false}}, FullRuns)),
	}
	for setup, faults := range map[Setup]map[Fault]float64{
		Instant:        {PowerOff: 0.8, Partition: 0.8, Crash: 0.5, StandbyLoss: 0.8, HolderLoss: 0.8},
		Fast:           {PowerOff: 1.4, Partition: 1.4, Crash: 0.5},
		Default:        {PowerOff: 3, Partition: 3, Crash: 0.5, Switchover: 0.3, StandbyLoss: 3, HolderLoss: 3, SpareLoss: 0.1},
		PatroniFastest: {PowerOff: 21},
	} {
		for fault, seconds := range faults {
			s.Outages = append(s.Outages, slices.Repeat(Outages{{Setup: setup, Fault: fault, Seconds: seconds}}, FullRuns)...)
		}
	}
	change(Fast, Crash, 1, func(o *Outage) { o.Promotions, o.Idle, o.IdleKept = 1, 4, 4 })(&s)
	change(PatroniFastest, PowerOff, 1, func(o *Outage) { o.Promotions, o.Idle = 1, 4 })(&s)
	return s
}

// change alters the first so many samples of a setup and a fault.
func change(setup Setup, fault Fault, count int, alter func(*Outage)) func(*Samples) {
	return func(s *Samples) {
		first := slices.IndexFunc(s.Outages, func(o Outage) bool { return o.Setup == setup && o.Fault == fault })
		for i := range count {
			alter(&s.Outages[first+i])
		}
	}
}

func each[T any](samples []T, alter func(*T)) {
	for i := range samples {
		alter(&samples[i])
	}
}

func TestEachVerdictFollowsItsSamples(t *testing.T) {
	const most = FullRuns/2 + 1
	slower, muchSlower := func(o *Outage) { o.Seconds += 0.01 }, func(o *Outage) { o.Seconds += 0.31 }
	scaleRates := func(tps, p99 float64) func(*Samples) {
		return func(s *Samples) {
			for i := 0; i < len(s.Throughput.Rates); i += 2 {
				s.Throughput.Rates[i].TPS *= tps
				s.Throughput.Rates[i].P99 *= p99
			}
		}
	}
	for _, c := range []struct {
		goal   string
		change func(*Samples)
		want   verdict
	}{
		{"default, power-off", change(Default, PowerOff, most, slower), missed},
		{"default, power-off", change(Default, PowerOff, 1, slower), met},
		{"default, power-off", change(Default, PowerOff, 1, muchSlower), missedByWorst},
		{"default, power-off", change(Default, PowerOff, 1, func(o *Outage) { o.Fault = LinkCut }), tooLittle},
		{"instant, partition", change(Instant, Partition, most, slower), missed},
		{"fast, partition", change(Fast, Partition, most, slower), missed},
		{"fast, PostgreSQL crash", change(Fast, Crash, most, slower), missed},
		{"instant, loss of the only standby", change(Instant, StandbyLoss, most, slower), missed},
		{"default, loss of the address", change(Default, HolderLoss, 1, slower), missedByWorst},
		{"one of two standbys", change(Default, SpareLoss, most, slower), missed},
		{"switchover: 0.3 s", change(Default, Switchover, most, slower), missed},
		{"switchover: no client error", change(Default, Switchover, 1, func(o *Outage) { o.Errors++ }), missed},
		{"idle client", change(Fast, Crash, 1, func(o *Outage) { o.IdleKept-- }), missed},
		{"1,000 clients", func(s *Samples) { s.Rejoins[0].Seconds += 0.01 }, missedByWorst},
		{"give up", func(s *Samples) { s.Rejoins[2*FullRuns+1].Seconds += 0.01 }, missedByWorst},
		{"slowest of the 1,000", func(s *Samples) { each(s.Rejoins, func(r *Rejoin) { r.CrowdSeconds += 0.01 }) }, missed},
		{"dirty buffers", func(s *Samples) { each(s.Rejoins, func(r *Rejoin) { r.Seconds += 0.01 }) }, missed},
		{"dirty buffers", func(s *Samples) { s.Rejoins[FullRuns].Checkpointing = false }, tooLittle},
		{"Rejoin", func(s *Samples) { s.Rejoins[2*FullRuns].RejoinSeconds-- }, missed},
		{"Rejoin", func(s *Samples) { s.Rejoins[FullRuns].Method = "clone" }, missed},
		{"loses an acknowledged row", func(s *Samples) { s.Cuts[0].Lost++ }, missed},
		{"link cut", func(s *Samples) { s.Cuts[3].Promotions++ }, missed},
		{"no loop", func(s *Samples) { s.Cuts[0].Promotions++ }, missed},
		{"no loop", func(s *Samples) { s.Cuts[1].Promotions++ }, missed},
		{"no loop", func(s *Samples) { s.Cuts[0].Promotions-- }, tooLittle},
		{"needless", func(s *Samples) { s.Saturations[0].Failovers++ }, missed},
		{"needless", func(s *Samples) { s.Saturations[0].Rounds[0].Seconds = 800 }, tooLittle},
		{"pgbench: no row lost", func(s *Samples) { s.Saturations[1].Lost++ }, missed},
		{"40 MB", func(s *Samples) { s.Footprints[1].ResidentMB = 41 }, missed},
		{"of a core", func(s *Samples) { s.Footprints[1].CPUPercent = 2.1 }, missed},
		{"Throughput", scaleRates(0.99, 1), missed},
		{"Throughput", func(s *Samples) { s.Throughput.Rates[0].TPS *= 2 }, undecided},
		{"Throughput", func(s *Samples) { s.Throughput.Rates = s.Throughput.Rates[:2] }, undecided},
		{"p99", scaleRates(1, 1.01), missed},
		{"2 jobs", func(s *Samples) { each(s.Dumps.Runs, func(d *Dump) { d.Seconds++ }) }, missed},
	} {
		s := onTarget()
		i := slices.IndexFunc(s.targets(), func(t target) bool { return strings.Contains(t.goal, c.goal) })
		require.NotEqual(t, -1, i, c.goal)
		assert.Equal(t, met, s.targets()[i].verdict, c.goal)
		c.change(&s)
		assert.Equal(t, c.want, s.targets()[i].verdict, c.goal)
	}
}

func TestNoTargetIsMetWithoutSamples(t *testing.T) {
	for _, target := range (Samples{}).targets() {
		assert.Equal(t, unmeasured, target.verdict, target.goal)
	}
}
