// Package report keeps the benchmark's raw results, and makes the page and the chart from them.
package report

import (
	"cmp"
	"maps"
	"slices"
)

// Results has each part of the benchmark that has run, by its name.
type Results struct {
	Parts map[string]Part `json:"parts"`
}

// Part is what is measured, and later replaced, in one piece.
type Part struct {
	Origin
	Samples
}

// Samples are those of one part, which has one kind, or of all parts together.
type Samples struct {
	Outages     Outages     `json:"outages,omitempty"`
	Cuts        Cuts        `json:"cuts,omitempty"`
	Rejoins     Rejoins     `json:"rejoins,omitempty"`
	Saturations Saturations `json:"saturations,omitempty"`
	Footprints  Footprints  `json:"footprints,omitempty"`
	Throughput  Throughput  `json:"throughput,omitzero"`
	Dumps       Dumps       `json:"dumps,omitzero"`
	Checksums   Costs       `json:"checksums,omitempty"`
	Cutovers    Cutovers    `json:"cutovers,omitempty"`
	Copies      Copies      `json:"copies,omitempty"`
}

func (r Results) names() []string { return slices.Sorted(maps.Keys(r.Parts)) }

func (r Results) samples() (all Samples) {
	for _, name := range r.names() {
		part := r.Parts[name]
		all.Outages = append(all.Outages, part.Outages...)
		all.Cuts = append(all.Cuts, part.Cuts...)
		all.Rejoins = append(all.Rejoins, part.Rejoins...)
		all.Saturations = append(all.Saturations, part.Saturations...)
		all.Footprints = append(all.Footprints, part.Footprints...)
		all.Checksums = append(all.Checksums, part.Checksums...)
		all.Cutovers = append(all.Cutovers, part.Cutovers...)
		all.Copies = append(all.Copies, part.Copies...)
		if part.Throughput.Rates != nil {
			all.Throughput = part.Throughput
		}
		if part.Dumps.Runs != nil {
			all.Dumps = part.Dumps
		}
	}
	return all
}

// Setup is a kind of cluster.
type Setup string

// The setups, as the page names them.
const (
	Instant        Setup = "pgkeel instant"
	Fast           Setup = "pgkeel fast"
	Default        Setup = "pgkeel default"
	PatroniFastest Setup = "Patroni fastest"
	PatroniDefault Setup = "Patroni defaults"
)

// The orders in which setups are shown.
var (
	Profiles = []Setup{Instant, Fast, Default}
	Peers    = []Setup{PatroniFastest, PatroniDefault}
	Setups   = slices.Concat(Profiles, Peers)
)

// IsPgkeel tells a failover profile from a setup of Patroni.
func (s Setup) IsPgkeel() bool { return slices.Contains(Profiles, s) }

func where[S ~[]T, T any](samples S, wanted func(T) bool) (found S) {
	for _, sample := range samples {
		if wanted(sample) {
			found = append(found, sample)
		}
	}
	return found
}

func series[T any, N int | float64](samples []T, figure func(T) N) (s Series) {
	for _, sample := range samples {
		s = append(s, float64(figure(sample)))
	}
	return s
}

func distinct[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
