package report

import (
	"fmt"
	"strconv"
)

// Path is a way from pgbench to PostgreSQL.
type Path string

// The paths, as the page names them.
const (
	PatroniStack Path = "Patroni stack"
	ReadWrite    Path = "pgkeel `read_write`"
	Direct       Path = "pgkeel `direct`"
	Bare         Path = "bare connection"
)

// Paths are in the order in which they take turns, which has the two of the target next to each other.
var Paths = []Path{PatroniStack, ReadWrite, Direct, Bare}

// Component is what spends CPU time.
type Component string

// The components, as the page names them.
const (
	Client    Component = "pgbench"
	HAProxy   Component = "HAProxy"
	Pgbouncer Component = "pgbouncer"
	Primary   Component = "the primary"
	Standby   Component = "the standby"
	Manager   Component = "the agents, or etcd"
	Other     Component = "all else on the hosts"
)

var components = []Component{Client, HAProxy, Pgbouncer, Primary, Standby, Manager, Other}

// Throughput are runs of pgbench, in the order in which they ran. The nth runs of the paths make a round.
type Throughput struct {
	Pgbench string `json:"pgbench"`
	Factor  int    `json:"scale_factor"`
	Rates   []Rate `json:"rates"`
}

// Rate is one run of pgbench.
type Rate struct {
	Path        Path    `json:"path"`
	TPS         float64 `json:"tps"`
	P99         float64 `json:"p99_ms"`
	BusyPercent float64 `json:"cpu_busy_percent"`
	// CPU is in microseconds for each transaction.
	CPU map[Component]float64 `json:"cpu_us"`
}

func (r Rate) tps() float64 { return r.TPS }
func (r Rate) p99() float64 { return r.P99 }

func (t Throughput) of(path Path, figure func(Rate) float64) Series {
	return series(where(t.Rates, func(r Rate) bool { return r.Path == path }), figure)
}

func (t Throughput) ratio(path, other Path, figure func(Rate) float64) interval {
	return pairedRatio(t.of(path, figure), t.of(other, figure))
}

// Table has a row for each path.
func (t Throughput) Table() fmt.Stringer {
	rows := table{{"Path", "Runs", "Median TPS", "Against the Patroni stack", "Against the bare connection", "Median p99, ms", "Median CPU in use, %"}}
	for _, path := range Paths {
		against := func(other Path) string {
			if other == path {
				return ""
			}
			return t.ratio(path, other, Rate.tps).against(1, "%.2f")
		}
		if tps := t.of(path, Rate.tps); len(tps) > 0 {
			rows = append(rows, []string{
				string(path), strconv.Itoa(len(tps)), fixed(tps.Median(), 0), against(PatroniStack), against(Bare),
				fixed(t.of(path, Rate.p99).Median(), 1), fixed(t.of(path, func(r Rate) float64 { return r.BusyPercent }).Median(), 0),
			})
		}
	}
	return rows
}

// CPUTable has a row for each component, and one for their sum.
func (t Throughput) CPUTable() fmt.Stringer {
	head := []string{"CPU for a transaction, µs"}
	for _, path := range Paths {
		head = append(head, string(path))
	}
	rows := table{append(head, "`read_write` minus bare")}
	add := func(name string, summed ...Component) {
		spent := func(r Rate) float64 { return series(summed, func(c Component) float64 { return r.CPU[c] }).Sum() }
		row := []string{name}
		for _, path := range Paths {
			row = append(row, fixed(t.of(path, spent).Mean(), 0))
		}
		rows = append(rows, append(row, pairedDifference(t.of(ReadWrite, spent), t.of(Bare, spent)).against(0, "%+.0f")))
	}
	for _, component := range components {
		add(string(component), component)
	}
	add("**in all**", components...)
	return rows
}

func (t Throughput) targets() []target {
	return []target{
		atLeast("Throughput of `read_write`: at least the Patroni stack's", t.ratio(ReadWrite, PatroniStack, Rate.tps), 1),
		atLeast("p99 latency: the Patroni stack's is at least that of `read_write`", t.ratio(PatroniStack, ReadWrite, Rate.p99), 1),
	}
}
