package report

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

const withinNoise = "within the noise"

// interval is an estimate with its 95 % confidence interval, which is endless for a single sample.
type interval struct{ estimate, low, high float64 }

func around(estimate, standardError, freedom float64) interval {
	margin := math.Inf(1)
	if freedom >= 1 {
		margin = standardError * distuv.StudentsT{Sigma: 1, Nu: freedom}.Quantile(0.975)
	}
	return interval{estimate, estimate - margin, estimate + margin}
}

// paired estimates the mean of a comparison of samples that ran side by side. A sample without a partner is left out.
func paired(a, b Series, compare func(a, b float64) float64) interval {
	var values Series
	for i := range min(len(a), len(b)) {
		values = append(values, compare(a[i], b[i]))
	}
	n := float64(len(values))
	mean, deviation := stat.MeanStdDev(values, nil)
	return around(mean, stat.StdErr(deviation, n), n-1)
}

func pairedDifference(a, b Series) interval {
	return paired(a, b, func(a, b float64) float64 { return a - b })
}

// pairedRatio is the geometric mean, in which a run at half the speed cancels one at twice the speed.
func pairedRatio(a, b Series) interval {
	return paired(a, b, func(a, b float64) float64 { return math.Log(a / b) }).converted(math.Exp)
}

// difference is that of the means of unrelated samples. The smaller series gives the degrees of freedom, which errs on the wide side.
func difference(a, b Series) interval {
	meanA, varianceA := stat.MeanVariance(a, nil)
	meanB, varianceB := stat.MeanVariance(b, nil)
	return around(meanA-meanB, math.Sqrt(varianceA/float64(len(a))+varianceB/float64(len(b))), float64(min(len(a), len(b))-1))
}

// converted takes a function that never falls.
func (i interval) converted(convert func(float64) float64) interval {
	return interval{convert(i.estimate), convert(i.low), convert(i.high)}
}

func (i interval) contains(value float64) bool { return i.low <= value && value <= i.high }

func (i interval) format(verb string) string {
	switch {
	case math.IsNaN(i.estimate):
		return ""
	case math.IsInf(i.high, 0):
		return fmt.Sprintf(verb+" (one run)", i.estimate)
	default:
		return fmt.Sprintf(verb+" ("+verb+" to "+verb+")", i.estimate, i.low, i.high)
	}
}

// against says so if the interval includes the value that means no difference.
func (i interval) against(same float64, verb string) string {
	if i.contains(same) {
		return i.format(verb) + ", " + withinNoise
	}
	return i.format(verb)
}
