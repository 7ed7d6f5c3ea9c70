// Package bench measures pgkeel beside Patroni. docs/benchmarks.md has the method and the results.
package bench

import (
	"flag"
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"pgkeel/test/bench/report"
)

var (
	out      = flag.String("bench.out", "", "the folder that takes the results, the page and the chart")
	only     = flag.String("bench.only", "", "the parts or groups to run, with commas between them; by default all")
	runs     = flag.Int("bench.runs", report.FullRuns, "how often pgkeel gets each fault")
	duration = flag.Duration("bench.duration", 30*time.Minute, "how long a saturation lasts")
)

func TestBench(t *testing.T) {
	if *out == "" {
		t.Skip("the benchmark takes hours, and needs the machine to itself: run `make bench`")
	}
	require.Positive(t, *runs, "RUNS")
	require.GreaterOrEqual(t, *duration, time.Second, "DURATION")

	if *only == "page" {
		require.NoError(t, report.Publish(*out, nil))
		return
	}
	waiting, err := choose(*only)
	require.NoError(t, err)
	if slices.ContainsFunc(waiting, func(p part) bool { return p.image() == patroniImage }) {
		buildPatroniImage(t)
	}
	for len(waiting) > 0 {
		waiting = waiting[runOnOneCluster(t, waiting):]
	}
}

// runOnOneCluster runs the first part, and those after it that can take its cluster over. It returns their number.
func runOnOneCluster(t *testing.T, parts []part) (taken int) {
	first := parts[0]
	t.Run(keys[first.cluster.setup], func(t *testing.T) {
		began := time.Now()
		s := first.cluster.start(t)
		for i, p := range parts {
			if i > 0 && (!first.shares || !p.shares || p.cluster != first.cluster) {
				return
			}
			taken = i + 1
			// A part that has failed may have left the cluster broken.
			if !p.run(t, s, began) {
				return
			}
			began = time.Now()
		}
	})
	return max(taken, 1)
}

// run keeps the stored samples only if it has none to put in their place.
func (p part) run(t *testing.T, s subject, began time.Time) (passed bool) {
	fresh := report.Part{Origin: p.origin(t)}
	passed = t.Run(p.name, func(t *testing.T) { p.measure(t, s, &fresh.Samples) })
	fresh.Failed, fresh.Minutes = !passed, rounded(time.Since(began).Minutes())
	if !reflect.ValueOf(fresh.Samples).IsZero() {
		require.NoError(t, report.Publish(*out, map[string]report.Part{p.name: fresh}))
	}
	return passed
}

// runsOver divides RUNS, and rounds up.
func runsOver(divisor float64) int { return int(math.Ceil(float64(*runs) / divisor)) }

// rounded keeps digits that mean nothing out of the results.
func rounded(value float64) float64 { return math.Round(value*1000) / 1000 }
