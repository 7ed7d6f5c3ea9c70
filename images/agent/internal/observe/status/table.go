package status

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"pgkeel/agent/internal/model/job"
	"pgkeel/agent/internal/model/report"
)

// The exit codes of `pgkeel status`, as monitoring plugins use them.
const (
	ExitHealthy  = 0
	ExitDegraded = 1
	ExitDown     = 2
	ExitUnknown  = 3
)

// ExitCode sums the status up for a script.
func (s Status) ExitCode() int {
	switch {
	case s.Healthy:
		return ExitHealthy
	case s.Writable, s.Following != nil && s.Following.Readable:
		return ExitDegraded
	default:
		return ExitDown
	}
}

var verdicts = map[int]string{ExitHealthy: "healthy", ExitDegraded: "DEGRADED, but takes writes", ExitDown: "NOT TAKING WRITES"}

var followingVerdicts = map[int]string{ExitHealthy: "healthy", ExitDegraded: "DEGRADED, but serves reads", ExitDown: "NOT SERVING READS"}

// Table puts the verdict first and the reasons last.
func (s Status) Table() string {
	var text strings.Builder
	if s.Following != nil {
		fmt.Fprintf(&text, "Standby cluster %s is %s\n%s\n\n", s.Cluster, followingVerdicts[s.ExitCode()], s.Following.sentence())
	} else {
		fmt.Fprintf(&text, "Cluster %s is %s (epoch %d)\n\n", s.Cluster, verdicts[s.ExitCode()], s.Epoch)
	}

	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "NODE\tADDRESS\tROLE\tSTATE\tSYNC\tLAG")
	for _, node := range s.Nodes {
		sync := "-"
		if slices.Contains(s.Sync, node.Name) {
			sync = "yes"
		} else if node.Role == "standby" && s.Following == nil {
			sync = "no"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", node.Name, node.Address, node.Role, node.State, sync, size(node.LagBytes))
	}
	_ = table.Flush() // a strings.Builder takes every write

	section := func(title string, sentences []string) {
		if len(sentences) > 0 {
			fmt.Fprintf(&text, "\n%s:\n  - %s\n", title, strings.Join(sentences, "\n  - "))
		}
	}
	var jobs, slots, alerts []string
	for _, slot := range s.Slots {
		state := "inactive"
		if slot.Lost {
			state = "lost"
		} else if slot.Active {
			state = "active"
		}
		slots = append(slots, fmt.Sprintf("%s on %s: %s, holds %s of WAL", slot.Name, slot.Node, state, report.Size(slot.RetainedBytes)))
	}
	for _, name := range job.Names {
		if last, ran := s.Jobs[name]; ran && !last.Failed {
			jobs = append(jobs, fmt.Sprintf("%s, %s: %s", name, last.Started.Format(time.RFC3339), last.Summary))
		}
	}
	problems := slices.Clone(s.Problems)
	for _, alert := range s.Alerts {
		if i := slices.Index(problems, alert.Summary); i >= 0 {
			problems[i] += " " + alert.Action
		} else {
			alerts = append(alerts, alert.Summary+" "+alert.Action)
		}
	}
	var imports []string
	for _, progress := range s.Imports {
		imports = append(imports, progress.String())
	}
	section("Imports", imports)
	section("Jobs", jobs)
	section("Replication slots", slots)
	section("Problems", problems)
	section("Alerts", alerts)
	section("Warnings", s.Warnings)
	return text.String()
}

func size(bytes *uint64) string {
	if bytes == nil {
		return "-"
	}
	return report.Size(*bytes)
}
