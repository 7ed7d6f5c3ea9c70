package report

import (
	"fmt"
	"math"
	"slices"
)

// FullRuns is how many runs a target's "worst" is the worst of.
const FullRuns = 20

type verdict string

const (
	met           verdict = "met"
	missed        verdict = "**missed**"
	missedByWorst verdict = "**missed** by the worst run"
	undecided     verdict = withinNoise
	tooLittle     verdict = "too few samples"
	unmeasured    verdict = "not measured"
)

type target struct {
	goal, measured string
	verdict        verdict
}

// judge takes the figures that the verdict rests on, and has none if one of them is missing.
func judge(goal string, reached bool, format string, figures ...any) target {
	switch {
	case slices.ContainsFunc(figures, func(figure any) bool { value, ok := figure.(float64); return ok && math.IsNaN(value) }):
		return target{goal, "", unmeasured}
	case reached:
		return target{goal, fmt.Sprintf(format, figures...), met}
	default:
		return target{goal, fmt.Sprintf(format, figures...), missed}
	}
}

// given keeps a short trial from meeting a target.
func (t target) given(enough bool) target {
	if t.verdict == met && !enough {
		t.verdict = tooLittle
	}
	return t
}

func within(goal string, seconds Series, median, worst float64) target {
	t := judge(goal, seconds.Median() <= median, "%d runs: median %.2f s, worst %.2f s", len(seconds), seconds.Median(), seconds.Max())
	if t.verdict == met && seconds.Max() > worst {
		t.verdict = missedByWorst
	}
	return t.given(len(seconds) >= FullRuns)
}

// withinReachOf takes its limits from the median and the worst of another case.
func withinReachOf(goal string, seconds, other Series, limit func(float64) float64) target {
	if len(seconds) == 0 || len(other) == 0 {
		return target{goal, "", unmeasured}
	}
	t := within(goal, seconds, limit(other.Median()), limit(other.Max()))
	t.measured += fmt.Sprintf(", against %.2f s and %.2f s", other.Median(), other.Max())
	if difference(seconds, other).contains(0) {
		t.measured += "; the difference is " + withinNoise
	}
	return t.given(len(other) >= FullRuns)
}

// atLeast is decided only if the whole interval lies on one side of the limit.
func atLeast(goal string, ratio interval, limit float64) target {
	t := judge(goal, ratio.low >= limit, "%.2f", ratio.estimate)
	if t.verdict != unmeasured {
		t.measured = ratio.format("%.2f") + " times"
	}
	if t.verdict == missed && ratio.contains(limit) {
		t.verdict = undecided
	}
	return t
}

func (s Samples) targets() []target {
	return slices.Concat(s.Outages.targets(), s.Rejoins.targets(s.Outages), []target{s.lossTarget()}, s.Cuts.targets(), s.Saturations.targets(),
		s.Footprints.targets(), s.Throughput.targets(), []target{s.Dumps.target()}, s.Cutovers.targets())
}

func (s Samples) lossTarget() target {
	lost := slices.Concat(series(s.Outages, Outage.lost), series(s.Rejoins, Rejoin.lost), series(s.Cuts, Cut.lost))
	return judge("No fault loses an acknowledged row", lost.Sum() == 0, "%.0f in %d faults", lost.Sum(), len(lost))
}

// TargetTable has a row for each target, measured or not.
func (s Samples) TargetTable() fmt.Stringer {
	t := table{{"Target", "Measured", "Verdict"}}
	for _, target := range s.targets() {
		t = append(t, []string{target.goal, target.measured, string(target.verdict)})
	}
	return t
}
