// Package report keeps the benchmark's raw results, and makes the page and the chart from them.
package report

// Results has a section for each part of the benchmark that has run.
type Results struct {
	Outages    *Outages    `json:"outages,omitempty"`
	Throughput *Throughput `json:"throughput,omitempty"`
	Scale      *Scale      `json:"scale,omitempty"`
	Rest       *Rest       `json:"rest,omitempty"`
	Saturation *Saturation `json:"saturation,omitempty"`
	Dumps      *Dumps      `json:"dumps,omitempty"`
	Checksums  *Checksums  `json:"checksums,omitempty"`
}

// Origin says how a section was measured. It names the tree by its VERSION, since a commit hash does not survive a rebase.
type Origin struct {
	Date     string            `json:"date"`
	Command  string            `json:"command"`
	Version  string            `json:"version"`
	Hardware string            `json:"hardware"`
	Packages map[string]string `json:"packages"`
	Minutes  float64           `json:"minutes"`
	// Failed is set if a check failed or a wait ran out, so samples may be missing.
	Failed bool `json:"failed"`
}

// Setup is a kind of cluster.
type Setup string

// The setups, as the page names them.
const (
	Default        Setup = "pgkeel default"
	Fast           Setup = "pgkeel fast"
	PatroniDefault Setup = "Patroni defaults"
	PatroniFastest Setup = "Patroni fastest"
)

// Fault is what interrupts the writes.
type Fault string

// The faults, as the page names them. Unless the name says otherwise, they hit the primary.
const (
	PowerOff    Fault = "power-off"
	Partition   Fault = "partition"
	Crash       Fault = "PostgreSQL crash"
	Switchover  Fault = "switchover"
	StandbyLoss Fault = "loss of the standby"
	HolderLoss  Fault = "loss of the address's host"
	ShortCut    Fault = "2 s link cut"
)

// Outages are the samples of all setups.
type Outages struct {
	Origin
	Clusters int      `json:"clusters_side_by_side"`
	Samples  []Outage `json:"samples"`
}

// Outage is one fault, as the client saw it.
type Outage struct {
	Setup   Setup   `json:"setup"`
	Fault   Fault   `json:"fault"`
	Seconds float64 `json:"seconds"`
	// HeldAddress says whether the host that was hit held the endpoint's address.
	HeldAddress  bool    `json:"held_address"`
	Promotions   int     `json:"promotions"`
	Errors       int     `json:"client_errors"`
	Acknowledged int     `json:"acknowledged_rows"`
	Lost         int     `json:"lost_rows"`
	Phases       []Phase `json:"phases,omitempty"`
}

// Phase is a stretch of an outage.
type Phase struct {
	Name    string  `json:"name"`
	Seconds float64 `json:"seconds"`
}

// Path is a way from pgbench to PostgreSQL.
type Path string

// The paths, as the page names them.
const (
	ReadWrite    Path = "pgkeel read_write"
	PatroniStack Path = "Patroni stack"
	Direct       Path = "direct"
)

// Throughput are runs of pgbench, in the order in which they ran.
type Throughput struct {
	Origin
	Pgbench string `json:"pgbench"`
	Factor  int    `json:"scale_factor"`
	Samples []Rate `json:"samples"`
}

// Rate is one run of pgbench.
type Rate struct {
	Path Path    `json:"path"`
	TPS  float64 `json:"tps"`
	P99  float64 `json:"p99_ms"`
}

// Size is a case of the scale part.
type Size string

// The sizes, as the page names them.
const (
	Base    Size = "base"
	Crowded Size = "base, 1,000 clients"
	Tenfold Size = "ten times the data"
)

// Scale are power-offs of the primary at each size.
type Scale struct {
	Origin
	Samples []Rejoin `json:"samples"`
}

// Rejoin is an outage, and the old primary's return.
type Rejoin struct {
	Outage
	Size       Size    `json:"size"`
	DatabaseMB float64 `json:"database_mb"`
	WALMB      float64 `json:"wal_mb"`
	// EveryoneSeconds run from the fault until every client has written again.
	EveryoneSeconds float64 `json:"everyone_seconds"`
	RejoinSeconds   float64 `json:"rejoin_seconds"`
	// Method is rewind or clone, and CopySeconds how long that step took.
	Method      string  `json:"method"`
	CopySeconds float64 `json:"copy_seconds"`
}

// Rest is the agents' cost in a cluster without clients.
type Rest struct {
	Origin
	Seconds float64     `json:"seconds"`
	Samples []Footprint `json:"samples"`
}

// Footprint is the cost of one agent.
type Footprint struct {
	Node       string  `json:"node"`
	Role       string  `json:"role"`
	ResidentMB float64 `json:"resident_mb"`
	CPUPercent float64 `json:"cpu_percent"`
}

// Saturation is a long overload with no fault.
type Saturation struct {
	Origin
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
