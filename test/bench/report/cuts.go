package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// DefaultRidesOut is the length of a cut, in seconds, that must not make the default profile fail over.
const DefaultRidesOut = 2

// Cuts are in the order in which they were made.
type Cuts []Cut

// Cut is a short loss of the primary's link.
type Cut struct {
	Outage
	Length float64 `json:"cut_seconds"`
	// Repeated is set if the agents could remember the cuts before it.
	Repeated bool `json:"repeated,omitempty"`
}

func (c Cuts) single(setup Setup) Cuts {
	return where(c, func(cut Cut) bool { return cut.Setup == setup && !cut.Repeated })
}

func (c Cuts) repeated() Cuts { return where(c, func(cut Cut) bool { return cut.Repeated }) }

func (c Cuts) lengths() Series {
	return distinct(series(c, func(cut Cut) float64 { return cut.Length }))
}

func (c Cuts) lasting(length float64) Cuts {
	return where(c, func(cut Cut) bool { return cut.Length == length })
}

func (c Cuts) failovers() float64 { return series(c, Cut.promotions).Sum() }

// Table has a row for each profile and length.
func (c Cuts) Table() fmt.Stringer {
	t := table{{"Setup", "Cut, s", "Cuts", "Failovers", "Outage, s: median / worst", "Rows lost"}}
	for _, setup := range Profiles {
		for _, length := range c.single(setup).lengths() {
			cuts := c.single(setup).lasting(length)
			t = append(t, []string{
				string(setup), fmt.Sprint(length), strconv.Itoa(len(cuts)), fixed(cuts.failovers(), 0),
				medianAndWorst(series(cuts, Cut.seconds)), fixed(series(cuts, Cut.lost).Sum(), 0),
			})
		}
	}
	return t
}

// ToleranceTable gives the lengths between which each profile begins to fail over.
func (c Cuts) ToleranceTable() fmt.Stringer {
	t := table{{"Setup", "Longest cut that it always rode out", "Shortest that made it fail over"}}
	for _, setup := range Profiles {
		cuts, rodeOut, failedOver := c.single(setup), "none of these", "none of these"
		for _, length := range cuts.lengths() {
			if cuts.lasting(length).failovers() > 0 {
				failedOver = fmt.Sprint(length, " s")
				break
			}
			rodeOut = fmt.Sprint(length, " s")
		}
		if len(cuts) > 0 {
			t = append(t, []string{string(setup), rodeOut, failedOver})
		}
	}
	return t
}

// RepeatedTable shows whether the failovers die down.
func (c Cuts) RepeatedTable() fmt.Stringer {
	t := table{{"Setup", "Cut, s", "Failovers at each cut, in order", "Rows lost"}}
	if cuts := c.repeated(); len(cuts) > 0 {
		counts := strings.Trim(fmt.Sprint(series(cuts, Cut.promotions)), "[]")
		t = append(t, []string{string(cuts[0].Setup), fmt.Sprint(cuts[0].Length), counts, fixed(series(cuts, Cut.lost).Sum(), 0)})
	}
	return t
}

func (c Cuts) targets() []target {
	short := where(c.single(Default), func(cut Cut) bool { return cut.Length <= DefaultRidesOut })
	repeated := c.repeated()
	early, late := repeated[:len(repeated)/2], repeated[len(repeated)/2:]
	multiplied := slices.ContainsFunc(repeated, func(cut Cut) bool { return cut.Promotions > 1 })
	return []target{
		judge(fmt.Sprintf("%s, %s of up to %d s: no failover", Default, LinkCut, DefaultRidesOut), short.failovers() == 0,
			"%.0f in %d cuts", short.failovers(), len(short)).given(len(short.lasting(DefaultRidesOut)) >= FullRuns),
		// Cuts that set off no failover at all would show nothing.
		judge(fmt.Sprintf("%s, repeated cuts: no loop, so one failover a cut at most, and none in the second half", Instant), !multiplied && late.failovers() == 0,
			"%.0f in the first %d cuts, %.0f in the next %d", early.failovers(), len(early), late.failovers(), len(late)).given(early.failovers() > 0),
	}
}
