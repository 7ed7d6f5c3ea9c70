package report

import (
	"math"
	"slices"
)

// Series are the samples of one figure. Every statistic of an empty series is NaN.
type Series []float64

// Median lies halfway between the two middle samples of an even number.
func (s Series) Median() float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// Percentile is the least sample that so many percent of the samples do not exceed.
func (s Series) Percentile(percent int) float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	rank := (percent*len(s) + 99) / 100
	return slices.Sorted(slices.Values(s))[max(rank, 1)-1]
}

// Min is the least sample.
func (s Series) Min() float64 { return s.Percentile(0) }

// Max is the greatest sample.
func (s Series) Max() float64 { return s.Percentile(100) }

// Sum is the total.
func (s Series) Sum() (sum float64) {
	if len(s) == 0 {
		return math.NaN()
	}
	for _, sample := range s {
		sum += sample
	}
	return sum
}

// Mean is for figures that are added up, which medians cannot be.
func (s Series) Mean() float64 { return s.Sum() / float64(len(s)) }
