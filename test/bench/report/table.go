package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// table is Markdown whose first row is the head.
type table [][]string

func (t table) String() string {
	if len(t) == 1 {
		return "Not measured."
	}
	lines := make([]string, len(t))
	for i, row := range t {
		lines[i] = "| " + strings.Join(row, " | ") + " |"
	}
	return strings.Join(slices.Insert(lines, 1, strings.Repeat("|---", len(t[0]))+"|"), "\n")
}

// fixed leaves the cell of a missing figure empty.
func fixed(value float64, decimals int) string {
	if math.IsNaN(value) {
		return ""
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

func medianAndWorst(s Series) string {
	if len(s) == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f / %.2f", s.Median(), s.Max())
}

func medianAndMost(counts Series) string {
	if len(counts) == 0 {
		return ""
	}
	return fmt.Sprintf("%g / %g", counts.Median(), counts.Max())
}

func outOf(some, all int) string {
	if all == 0 {
		return ""
	}
	return fmt.Sprintf("%d of %d", some, all)
}

func listed[V any](values map[string]V) string {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		items = append(items, fmt.Sprint(name, " ", values[name]))
	}
	return strings.Join(items, ", ")
}
