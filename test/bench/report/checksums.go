package report

import (
	"fmt"
	"strconv"
)

// Protection is how a server guards its pages.
type Protection string

// The protections. Without checksums, a rewind needs the hints logged.
const (
	Unprotected Protection = "none"
	HintsLogged Protection = "wal_log_hints"
	Checksummed Protection = "checksums"
)

// Protections are all of them.
var Protections = []Protection{Unprotected, HintsLogged, Checksummed}

const publishedForPgbench = "at most 2.3 % of throughput, and 2.7 % more WAL (2017)"

// Workloads are those of checksums.sql, each with the cost that others have published for its like.
var Workloads = []struct{ Name, Published string }{
	{"insert", "none (PostgreSQL 9.3)"},
	{"first update", "+43 % (9.3)"},
	{"second update", "+13 % (9.3)"},
	{"first SELECT", "+135 to 140 %, and about 37 bytes of WAL a row"},
	{"worst case for reading", "18 to 32 % (2012-13)"},
	{"worst case for writing", "up to 25 % (2012-13)"},
	{"pgbench, uniform, scale 1", publishedForPgbench},
	{"pgbench, skewed, scale 1", "as above"},
	{"pgbench, uniform, scale 5", "as above"},
	{"pgbench, skewed, scale 5", "as above"},
	{"pgbench, uniform, scale 20", "as above"},
	{"pgbench, skewed, scale 20", "as above"},
}

// Costs are runs of the workloads, in the order in which they ran. The nth runs of the protections make a round.
type Costs []Cost

// Cost is one run of a workload.
type Cost struct {
	Workload   string     `json:"workload"`
	Protection Protection `json:"protection"`
	Seconds    float64    `json:"seconds"`
	WALBytes   int64      `json:"wal_bytes"`
}

// Table has a row for each workload.
func (c Costs) Table() fmt.Stringer {
	t := table{{"Workload", "Rounds", "Off, s", "On, s", "Cost in time, %", "WAL off, MB", "WAL with `wal_log_hints`, MB", "WAL on, MB", "Published cost"}}
	for _, workload := range Workloads {
		seconds, wal := map[Protection]Series{}, map[Protection]Series{}
		for _, s := range where(c, func(s Cost) bool { return s.Workload == workload.Name }) {
			seconds[s.Protection] = append(seconds[s.Protection], s.Seconds)
			wal[s.Protection] = append(wal[s.Protection], float64(s.WALBytes)/1e6)
		}
		off, on := seconds[Unprotected], seconds[Checksummed]
		if len(off) == 0 || len(on) == 0 {
			continue
		}
		cost := pairedRatio(on, off).converted(func(ratio float64) float64 { return 100 * (ratio - 1) })
		row := []string{workload.Name, strconv.Itoa(min(len(off), len(on))), fixed(off.Median(), 3), fixed(on.Median(), 3), cost.against(0, "%+.0f")}
		// The tables change from round to round, so WAL compares only in the rounds that all three servers had.
		shared := min(len(off), len(on), len(wal[HintsLogged]))
		for _, protection := range Protections {
			row = append(row, fixed(wal[protection][:shared].Median(), 1))
		}
		t = append(t, append(row, workload.Published))
	}
	return t
}
