package report

import (
	"fmt"
	"strconv"
)

// OneFile stands for pg_dump's custom format, which has no jobs.
const OneFile = 0

// DumpJobs are the cases, in the order in which they are shown.
var DumpJobs = []int{OneFile, 1, 2, 4}

// Dumps are those of one database with equal tables. The nth runs of the cases make a round.
type Dumps struct {
	Tables     int     `json:"tables"`
	Rows       int     `json:"rows_each"`
	DatabaseMB float64 `json:"database_mb"`
	Cores      int     `json:"cores"`
	// Empty are dumps from before the tables were made: the part that no further job shortens.
	Empty []Dump `json:"empty"`
	Runs  []Dump `json:"runs"`
}

// Dump is one run, with the CPU time that the cluster's hosts spent meanwhile.
type Dump struct {
	Jobs      int     `json:"jobs"`
	Seconds   float64 `json:"seconds"`
	ClientCPU float64 `json:"client_cpu_seconds"`
	ServerCPU float64 `json:"server_cpu_seconds"`
	OtherCPU  float64 `json:"other_cpu_seconds"`
}

func (d Dump) seconds() float64 { return d.Seconds }
func (d Dump) cpu() float64     { return d.ClientCPU + d.ServerCPU + d.OtherCPU }

func (d Dumps) with(jobs int) []Dump {
	return where(d.Runs, func(s Dump) bool { return s.Jobs == jobs })
}

func (d Dumps) speed(jobs int) interval {
	return pairedRatio(series(d.with(1), Dump.seconds), series(d.with(jobs), Dump.seconds))
}

func (d Dumps) target() target {
	return atLeast("A dump with 2 jobs: 1.6 times the speed of one", d.speed(2), 1.6)
}

// Table has a row for each case.
func (d Dumps) Table() fmt.Stringer {
	t := table{{"Command", "Runs", "Seconds: median / worst", "Speed against one job", "CPU, s: dump and gzip", "Server", "All else", "Cores in use"}}
	add := func(command, speed string, runs []Dump) {
		median := func(figure func(Dump) float64) string { return fixed(series(runs, figure).Median(), 2) }
		if len(runs) > 0 {
			t = append(t, []string{
				command, strconv.Itoa(len(runs)), medianAndWorst(series(runs, Dump.seconds)), speed,
				median(func(s Dump) float64 { return s.ClientCPU }), median(func(s Dump) float64 { return s.ServerCPU }),
				median(func(s Dump) float64 { return s.OtherCPU }), median(func(s Dump) float64 { return s.cpu() / s.Seconds }),
			})
		}
	}
	for _, jobs := range DumpJobs {
		command, speed := fmt.Sprintf("`pgkeel dump --jobs %d`", jobs), d.speed(jobs).against(1, "%.2f")
		switch jobs {
		case OneFile:
			command = "`pg_dump -Fc`"
		case 1:
			speed = ""
		}
		add(command, speed, d.with(jobs))
	}
	add("`pgkeel dump --jobs 1`, no tables", "", d.Empty)
	return t
}

// Limit says, from the medians, what speed two jobs could reach at best.
func (d Dumps) Limit() string {
	if len(d.with(1)) == 0 || len(d.with(2)) == 0 || len(d.Empty) == 0 {
		return ""
	}
	one, serial := series(d.with(1), Dump.seconds).Median(), series(d.Empty, Dump.seconds).Median()
	cpu := series(d.with(2), Dump.cpu).Median() - series(d.Empty, Dump.cpu).Median()
	halved, spread := (one-serial)/2, cpu/float64(d.Cores)
	limit := "the serial part"
	if spread > halved {
		limit = "the cores"
	}
	return fmt.Sprintf("**Two jobs are limited by %s.** Of one job's %.2f s, %.2f s are serial, which allows %.2f times the speed.\n"+
		"The rest takes two jobs %.2f s of CPU time, which on %d cores allows %.2f times.",
		limit, one, serial, one/(serial+halved), cpu, d.Cores, one/(serial+spread))
}
