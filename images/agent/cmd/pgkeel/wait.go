package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/host/specfile"
	"pgkeel/agent/internal/model/alert"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/observe/status"
)

// wait prints progress and problems on standard error, and the nodes at fault on standard output.
func wait(ctx context.Context, args []string) error {
	var timeout time.Duration
	if err := parse(args, 0, func(f *flag.FlagSet) { f.DurationVar(&timeout, "timeout", 3*time.Minute, "when to give up") }); err != nil {
		return err
	}
	config, err := specfile.Load()
	if err != nil {
		return err
	}

	var progress progress
	var problems, warnings []string
	spare := newSpareReplicas()
	report, err := watchStatus(ctx, timeout, func(report status.Report, err error) bool {
		report = spare.excuse(time.Now(), report)
		warnings = report.Warnings
		problems = slices.DeleteFunc(report.Problems, func(problem string) bool { return noObstacle(report, problem) })
		if err == nil && len(problems) == 0 {
			err = probe(ctx, config, report.Following != nil)
		}
		if err != nil {
			problems = []string{err.Error()}
		}
		progress.show(report)
		return len(problems) == 0 || progress.hopeless(report, 5*config.Timing().Grace())
	})
	if err == nil && len(problems) == 0 {
		for _, warning := range warnings {
			log.Print("Warning: ", warning)
		}
		for _, raised := range report.Alerts {
			log.Print("Alert: ", raised.Summary)
		}
		if report.Following != nil {
			log.Print("The standby cluster is ready, and has served a read through its endpoint.")
		} else {
			log.Print("The cluster is ready, and has taken a write through its endpoint.")
		}
		return nil
	}

	// The causes come first, and what only follows from them last.
	slices.SortStableFunc(problems, func(a, b string) int { return rank(report, a) - rank(report, b) })
	log.Printf("The cluster is not ready:\n  - %s", strings.Join(problems, "\n  - "))
	if len(report.AtFault) == 0 {
		report.AtFault = []string{config.Self}
	}
	fmt.Println(strings.Join(report.AtFault, "\n"))
	return errors.Join(err, exitError(1))
}

// noObstacle is true of the problems that an operator, an application or a silent source has brought about. They must not fail a change.
func noObstacle(report status.Report, problem string) bool {
	return problem == status.PausedProblem || slices.ContainsFunc(report.Alerts, func(raised alert.Alert) bool {
		return raised.Summary == problem && (raised.Name == alert.ClientsWaiting || raised.Name == alert.ConnectionsExhausted ||
			raised.Name == alert.BehindSource || raised.Name == alert.ExtensionMissing && rollIsPending())
	})
}

// rollIsPending is Terraform's word that new machines are to come. An agent of the first release would refuse it as a flag.
func rollIsPending() bool { return os.Getenv("ROLL_PENDING") == "true" }

func causes(report status.Report) []string {
	found := slices.Clone(report.Faults)
	for _, raised := range report.Alerts {
		if raised.Name == alert.ExtensionMissing && !rollIsPending() {
			found = append(found, raised.Summary)
		}
	}
	return found
}

func rank(report status.Report, problem string) int {
	if slices.ContainsFunc(causes(report), func(cause string) bool { return strings.Contains(problem, cause) }) {
		return 0
	}
	return 1
}

type progress struct {
	states       map[string]string
	restore      string
	failingSince time.Time
}

func (p *progress) show(report status.Report) {
	if p.states == nil {
		p.states = map[string]string{}
	}
	if report.Progress != p.restore && report.Progress != "" {
		log.Printf("%s: %s", cmp.Or(report.ProgressOf, report.Primary), report.Progress)
	}
	p.restore = report.Progress
	for _, node := range report.Nodes {
		if p.states[node.Name] != node.State {
			p.states[node.Name] = node.State
			log.Printf("%s: %s", node.Name, node.State)
		}
	}
}

// hopeless spares the user the whole time-out when work keeps failing though all nodes are up.
// A failed clone stays a fault until the next one has ended, however well that goes.
func (p *progress) hopeless(report status.Report, gracePeriod time.Duration) bool {
	coming := slices.ContainsFunc(report.Nodes, func(node status.Node) bool {
		return node.State == status.Unreachable || node.State == status.Cloning || node.State == status.Restoring
	})
	if len(causes(report)) == 0 || coming || p.failingSince.IsZero() {
		p.failingSince = time.Now()
	}
	return time.Since(p.failingSince) > gracePeriod
}

// probe commits a write the way a client does, or in a standby cluster reads.
func probe(ctx context.Context, c spec.Config, following bool) error {
	what, statement := "write", `UPDATE pgkeel.probe SET written = now()`
	if following {
		what, statement = "read", `SELECT FROM pgkeel.login('')`
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timing().Request())
	defer cancel()
	target := session.Network(c, c.Endpoint.Host, c.Ports.ReadWrite, spec.PoolerRole, c.Secrets.Internal.Pooler)
	err := target.Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, statement)
		return err
	})
	if err != nil {
		return fmt.Errorf("a %s through %s failed: %w", what, c.Endpoint.Host, err)
	}
	return nil
}
