package main

import (
	"os"
	"slices"
	"strings"
	"time"

	"pgkeel/agent/internal/model/alert"
	"pgkeel/agent/internal/observe/status"
)

// replicaPatience outlasts a restart.
const replicaPatience = 30 * time.Second

// spareReplicas are the read replicas that an apply can do without, since it has not made their machines.
type spareReplicas struct {
	older []string
	// brokenSince is the zero time for those that have not taken the configuration.
	brokenSince map[string]time.Time
}

// newSpareReplicas goes by Terraform's word. An agent of the first release would refuse that as flags.
func newSpareReplicas() spareReplicas {
	s := spareReplicas{older: strings.Split(os.Getenv("OLDER_REPLICAS"), ","), brokenSince: map[string]time.Time{}}
	for name := range strings.SplitSeq(os.Getenv("ABSENT_REPLICAS"), ",") {
		s.brokenSince[name] = time.Time{}
	}
	return s
}

// excuse takes out of the report the problems of those that have been broken for too long, and makes warnings of them.
// Their faults go at once, since those would end the wait sooner.
func (s spareReplicas) excuse(now time.Time, report status.Report) status.Report {
	for _, node := range report.Nodes {
		if node.Role != status.Replica || !slices.Contains(s.older, node.Name) {
			continue
		}
		broken := node.State != status.Streaming
		report.Faults = slices.DeleteFunc(slices.Clone(report.Faults), func(fault string) bool {
			its := slices.Contains(report.Problems, node.Name+": "+fault)
			broken = broken || its
			return its
		})
		since, known := s.brokenSince[node.Name]
		switch {
		case known && since.IsZero() || known && broken && now.Sub(since) > replicaPatience:
			report = withoutProblemsOf(node.Name, report)
		case !broken:
			delete(s.brokenSince, node.Name)
		case !known:
			s.brokenSince[node.Name] = now
		}
	}
	return report
}

func withoutProblemsOf(name string, report status.Report) status.Report {
	report.Problems = slices.DeleteFunc(slices.Clone(report.Problems), func(problem string) bool {
		its := strings.HasPrefix(problem, name+" ") || strings.HasPrefix(problem, name+": ") ||
			slices.ContainsFunc(report.Alerts, func(raised alert.Alert) bool { return raised.Node == name && raised.Summary == problem })
		if its {
			report.Warnings = append(report.Warnings, "The apply does not wait for the read replica "+name+". "+problem)
		}
		return its
	})
	return report
}
