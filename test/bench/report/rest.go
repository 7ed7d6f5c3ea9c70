package report

import "fmt"

// Footprints are the agents' cost in clusters without clients.
type Footprints []Footprint

// Footprint is the cost of one agent.
type Footprint struct {
	Setup      Setup   `json:"setup"`
	Role       string  `json:"role"`
	Seconds    float64 `json:"seconds"`
	ResidentMB float64 `json:"resident_mb"`
	CPUPercent float64 `json:"cpu_percent"`
}

// Table has a row for each node.
func (f Footprints) Table() fmt.Stringer {
	t := table{{"Setup", "Role", "Watched, s", "Resident memory, MB", "CPU, % of a core"}}
	for _, s := range f {
		t = append(t, []string{string(s.Setup), s.Role, fixed(s.Seconds, 0), fixed(s.ResidentMB, 1), fixed(s.CPUPercent, 2)})
	}
	return t
}

func (f Footprints) targets() []target {
	f = where(f, func(s Footprint) bool { return s.Setup == Default })
	memory, cpu := series(f, func(s Footprint) float64 { return s.ResidentMB }), series(f, func(s Footprint) float64 { return s.CPUPercent })
	return []target{
		judge(string(Default)+", the agent at rest: 40 MB", memory.Max() <= 40, "%.1f MB on the worst node", memory.Max()),
		judge(string(Default)+", the agent at rest: 2 % of a core", cpu.Max() <= 2, "%.2f %% on the worst node", cpu.Max()),
	}
}
