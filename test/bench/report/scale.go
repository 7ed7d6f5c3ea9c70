package report

import (
	"fmt"
	"strconv"
)

// Size is a case of the scale parts.
type Size string

// The sizes, as the page names them.
const (
	Crowded   Size = "1,000 clients that wait 10 s"
	Impatient Size = "1,000 clients that give up after 1 s"
	Small     Size = "small, in a checkpoint"
	Tenfold   Size = "ten times the data, in a checkpoint"
)

// Rejoins are power-offs of the primary at any sizes.
type Rejoins []Rejoin

// Rejoin is an outage, and the old primary's return.
type Rejoin struct {
	Outage
	Size       Size    `json:"size"`
	DatabaseMB float64 `json:"database_mb"`
	// These three are read just before the fault.
	DirtyMB        float64 `json:"dirty_mb,omitempty"`
	StandbyDirtyMB float64 `json:"standby_dirty_mb,omitempty"`
	Checkpointing  bool    `json:"checkpointing,omitempty"`
	// CrowdSeconds is the longest that one of the further clients tried until it had a row acknowledged.
	CrowdSeconds  float64 `json:"crowd_seconds"`
	CrowdErrors   int     `json:"crowd_errors"`
	RejoinSeconds float64 `json:"rejoin_seconds"`
	// Method is rewind or clone, and CopySeconds how long that step took.
	Method      string  `json:"method"`
	CopySeconds float64 `json:"copy_seconds"`
}

func (r Rejoin) rejoinSeconds() float64 { return r.RejoinSeconds }
func (r Rejoin) crowdSeconds() float64  { return r.CrowdSeconds }
func (r Rejoin) rewound() bool          { return r.Method == "rewind" }
func (r Rejoin) checkpointing() bool    { return r.Checkpointing }

func (r Rejoins) of(size Size) Rejoins {
	return where(r, func(s Rejoin) bool { return s.Size == size })
}

func (r Rejoins) withAddress(held bool) Rejoins {
	return where(r, func(s Rejoin) bool { return s.HeldAddress == held })
}

// CrowdTable has a row for each kind of client and place of the address.
func (r Rejoins) CrowdTable() fmt.Stringer {
	t := table{{"Case", "The address is on", "Runs", "Outage, s", "Slowest of the 1,000, s", "Their errors a run", "Rows lost"}}
	for _, size := range []Size{Crowded, Impatient} {
		for i, place := range []string{"the primary", "another host"} {
			if s := r.of(size).withAddress(i == 0); len(s) > 0 {
				t = append(t, []string{
					string(size), place, strconv.Itoa(len(s)), medianAndWorst(series(s, Rejoin.seconds)), medianAndWorst(series(s, Rejoin.crowdSeconds)),
					medianAndMost(series(s, func(r Rejoin) int { return r.CrowdErrors })), fixed(series(s, Rejoin.lost).Sum(), 0),
				})
			}
		}
	}
	return t
}

// DataTable has a row for each amount of data.
func (r Rejoins) DataTable() fmt.Stringer {
	t := table{{
		"Case", "Database, MB", "Least dirty, MB: primary / standby", "Checkpoint under way", "Outage, s", "Client errors a run",
		"Rejoin, s", "Of that, rewind or clone", "Rewound", "Rows lost",
	}}
	for _, size := range []Size{Small, Tenfold} {
		if s := r.of(size); len(s) > 0 {
			t = append(t, []string{
				string(size), fixed(series(s, func(r Rejoin) float64 { return r.DatabaseMB }).Median(), 0),
				fmt.Sprintf("%.0f / %.0f", series(s, func(r Rejoin) float64 { return r.DirtyMB }).Min(), series(s, func(r Rejoin) float64 { return r.StandbyDirtyMB }).Min()),
				outOf(len(where(s, Rejoin.checkpointing)), len(s)), medianAndWorst(series(s, Rejoin.seconds)), medianAndMost(series(s, Rejoin.errors)),
				medianAndWorst(series(s, Rejoin.rejoinSeconds)), medianAndWorst(series(s, func(r Rejoin) float64 { return r.CopySeconds })),
				outOf(len(where(s, Rejoin.rewound)), len(s)), fixed(series(s, Rejoin.lost).Sum(), 0),
			})
		}
	}
	return t
}

func (r Rejoins) targets(outages Outages) []target {
	const tolerance = 1.5
	plain, crowded, large := outages.of(Default, PowerOff).seconds(), r.of(Crowded), r.of(Tenfold)
	aSecondMore := func(seconds float64) float64 { return seconds + 1 }
	growth := series(large, Rejoin.rejoinSeconds).Median() / series(r.of(Small), Rejoin.rejoinSeconds).Median()
	rewinds := len(where(large, Rejoin.rewound))
	return []target{
		withinReachOf("Power-off with "+string(Crowded)+": within 1 s of the plain one", series(crowded, Rejoin.seconds), plain, aSecondMore),
		withinReachOf("The same, for the slowest of the 1,000", series(crowded, Rejoin.crowdSeconds), plain, aSecondMore),
		withinReachOf("The same, with "+string(Impatient), series(r.of(Impatient), Rejoin.seconds), plain, aSecondMore),
		withinReachOf(fmt.Sprintf("Power-off with ten times the data, dirty buffers and a checkpoint under way: within %g times the plain one", tolerance),
			series(where(large, Rejoin.checkpointing), Rejoin.seconds), plain, func(seconds float64) float64 { return tolerance * seconds }),
		judge(fmt.Sprintf("Rejoin with ten times the data: always a rewind, and at most %g times as long", tolerance),
			growth <= tolerance && rewinds == len(large), "%.2f times; %d of %d rewound", growth, rewinds, len(large)),
	}
}

// HasCrowd tells whether the crowd's table has rows.
func (r Rejoins) HasCrowd() bool { return len(r.of(Crowded)) > 0 }

// HasData tells whether the data's table has rows.
func (r Rejoins) HasData() bool { return len(r.of(Small)) > 0 }
