package bench

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/bench/report"
	"pgkeel/test/cluster"
)

const throughputClients = "--client=16 --jobs=2"

// hops are what must have spent CPU time in a run, or it took another path or the accounts are wrong.
var hops = map[report.Path][]report.Component{
	report.PatroniStack: {report.HAProxy, report.Pgbouncer}, report.ReadWrite: {report.Pgbouncer}, report.Direct: {report.HAProxy},
}

func measureThroughput(t *testing.T, pgkeel subject, fresh *report.Samples) {
	section := report.Throughput{Pgbench: throughputClients + " --time=10", Factor: 10}
	peer := blueprint{setup: report.PatroniDefault, pooled: true}.start(t)
	for _, s := range []subject{peer, pgkeel} {
		s.fill(t, section.Factor)
		// The first change to a page after a checkpoint costs more than the later ones.
		s.pgbench(t, s.uri, section.Pgbench)
	}
	awake, frozen := pgkeel, peer
	frozen.onEveryMachine(t, cluster.Freeze)
	t.Cleanup(func() {
		frozen.onEveryMachine(t, cluster.Thaw)
		pgkeel.WaitHealthy(t)
	})

	// Every other round goes backwards, so a drift of the machine favours no path.
	paths := slices.Clone(report.Paths)
	for range *runs {
		slices.Reverse(paths)
		for _, path := range paths {
			if awake.setup.IsPgkeel() == (path == report.PatroniStack) {
				awake, frozen = frozen, awake
				frozen.onEveryMachine(t, cluster.Freeze)
				awake.wake(t)
			}
			var rate report.Rate
			stolen := frozen.spentOn(t, "", func() { rate = awake.rate(t, path, section.Pgbench) })
			require.Less(t, stolen.total(), 0.01, "the frozen cluster has used CPU time")
			t.Logf("%+v", rate)
			section.Rates = append(section.Rates, rate)
			fresh.Throughput = section
		}
	}
}

// onEveryMachine does them at once, so that none sees the others fall silent.
func (s subject) onEveryMachine(t *testing.T, fault cluster.Fault) {
	t.Helper()
	nodes := s.machines.Nodes()
	failures := make([]error, len(nodes))
	var running sync.WaitGroup
	for i, node := range nodes {
		running.Go(func() { _, failures[i] = s.machines.Lab(string(fault), node) })
	}
	running.Wait()
	require.NoError(t, errors.Join(failures...))
}

// wake lets the cluster get over its timers, which have all run out, before anything is timed.
func (s subject) wake(t *testing.T) {
	t.Helper()
	s.onEveryMachine(t, cluster.Thaw)
	cluster.Eventually(t, "the thawed cluster takes load", func() error {
		_, err := s.machines.Pgbench(s.uri, throughputClients+" --time=2")
		return err
	})
}

// rate runs pgbench, and fails unless the same standby is synchronous before and after.
func (s subject) rate(t *testing.T, path report.Path, options string) report.Rate {
	t.Helper()
	before := s.WaitHealthy(t)
	s.placeAddress(t, before.Primary)
	uri := s.uri
	switch path {
	case report.Direct:
		uri = s.machines.URI(t, "app", "direct")
	case report.Bare:
		uri = s.machines.NodeURI(t, before.Primary)
	default:
	}

	var output string
	var spent usage
	busy := cluster.BusyShare(t, func() {
		spent = s.spentOn(t, before.Primary, func() { output = s.pgbench(t, uri, options+" --log --log-prefix=/tmp/latencies") })
	})
	require.Equal(t, before.Epoch, s.WaitHealthy(t).Epoch, "the primary changed under pgbench")

	var milliseconds report.Series
	for field := range strings.FieldsSeq(s.machines.Run(t, "witness", "cut -d ' ' -f 3 /tmp/latencies.* && sudo rm /tmp/latencies.*")) {
		milliseconds = append(milliseconds, number(t, field)/1000)
	}
	transactions := figure(t, `actually processed: (\d+)`, output)
	require.Len(t, milliseconds, int(transactions))

	rate := report.Rate{
		Path: path, TPS: rounded(figure(t, tpsPattern, output)), P99: rounded(milliseconds.Percentile(99)), BusyPercent: rounded(100 * busy),
		CPU: map[report.Component]float64{},
	}
	for component, seconds := range spent {
		rate.CPU[component] = rounded(1e6 * seconds / transactions)
	}
	for _, component := range append([]report.Component{report.Client, report.Primary, report.Standby}, hops[path]...) {
		assert.Greater(t, spent[component], spent.total()/100, "%s had no part in a run through the %s", component, path)
	}
	return rate
}
