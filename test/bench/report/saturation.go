package report

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
)

// Saturations has one for each profile.
type Saturations []Saturation

// Saturation is a long overload with no fault.
type Saturation struct {
	Setup   Setup   `json:"setup"`
	Pgbench string  `json:"pgbench"`
	Factor  int     `json:"scale_factor"`
	Rounds  []Round `json:"rounds"`
	// Events counts the agents' notifications by kind.
	Events     map[string]int `json:"events"`
	Failovers  int            `json:"failovers"`
	LongestGap float64        `json:"longest_gap_seconds"`
	Lost       int            `json:"lost_rows"`
}

// Round is one run of pgbench in the overload.
type Round struct {
	Seconds     float64 `json:"seconds"`
	TPS         float64 `json:"tps"`
	BusyPercent float64 `json:"cpu_busy_percent"`
	Aborted     bool    `json:"aborted"`
}

// of returns a saturation without rounds if the profile has none.
func (s Saturations) of(setup Setup) Saturation {
	return append(where(s, func(one Saturation) bool { return one.Setup == setup }), Saturation{})[0]
}

func (s Saturation) minutes() float64 {
	return series(s.Rounds, func(r Round) float64 { return r.Seconds }).Sum() / 60
}

// Table has a row for each profile.
func (s Saturations) Table() fmt.Stringer {
	t := table{{"Setup", "Minutes", "Failovers", "Rows lost", "Longest gap, s", "Rounds given up", "Median TPS", "Median CPU in use, %", "Events"}}
	for _, setup := range Profiles {
		if one := s.of(setup); len(one.Rounds) > 0 {
			whole := where(one.Rounds, func(r Round) bool { return !r.Aborted })
			t = append(t, []string{
				string(setup), fixed(one.minutes(), 1), strconv.Itoa(one.Failovers), strconv.Itoa(one.Lost), fixed(one.LongestGap, 2),
				outOf(len(one.Rounds)-len(whole), len(one.Rounds)), fixed(series(whole, func(r Round) float64 { return r.TPS }).Median(), 0),
				fixed(series(one.Rounds, func(r Round) float64 { return r.BusyPercent }).Median(), 0), cmp.Or(listed(one.Events), "none"),
			})
		}
	}
	return t
}

func (s Saturations) targets() []target {
	const minutes = 30
	overload := func(setup Setup, goal string, reached func(Saturation) bool) target {
		one := s.of(setup)
		return judge(fmt.Sprintf("%s, %d minutes of saturating pgbench: %s", setup, minutes, goal), reached(one),
			"%d failovers and %d rows lost in %.1f minutes", one.Failovers, one.Lost, one.minutes()).given(math.Round(one.minutes()) >= minutes)
	}
	return []target{
		overload(Default, "no needless failover", func(s Saturation) bool { return s.Failovers == 0 && s.Lost == 0 }),
		overload(Instant, "no row lost", func(s Saturation) bool { return s.Lost == 0 }),
	}
}
