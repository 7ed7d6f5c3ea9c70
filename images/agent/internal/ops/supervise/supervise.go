// Package supervise does what systemd does not: it revives a daemon that was stopped by hand, or is frozen.
// It goes by the kernel's state of a process, and never by a slow answer. The postmaster is left to the failover rules.
package supervise

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"syscall"
	"time"

	"pgkeel/agent/internal/host/pace"
	"pgkeel/agent/internal/host/process"
	"pgkeel/agent/internal/host/systemd"
	"pgkeel/agent/internal/model/alert"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/observe/problems"
)

const (
	every = time.Second
	// remembered keeps the alert up after the cure, for long enough that a scrape sees it.
	remembered = time.Minute
	// childPatience is how long a process of PostgreSQL's may stay suspended.
	childPatience = 15 * time.Second
	postgresUnit  = "pgkeel-postgresql.service"

	thawer systemd.Unit = "pgkeel-thaw.service"
)

// fault is something that is wrong at one look.
type fault struct {
	// subject is a unit or a process, and state is "stopped" or "frozen".
	subject, state string
	patience       time.Duration
	// quiet is set if it counts as a fault only once the patience has run out.
	quiet bool
	cure  func(context.Context) error
}

type supervisor struct {
	node string
	// since has the faults of the last look, and cured the recent ones that have gone, by subject.
	since map[string]time.Time
	cured map[string]cured
}

type cured struct {
	state string
	at    time.Time
}

// Run works until the context ends.
func Run(ctx context.Context, c spec.Config, tracker *problems.Tracker) {
	s, all := supervisor{node: c.Self, cured: map[string]cured{}}, daemons(c)
	for range pace.Every(ctx, c.Timing().Check(every)) {
		step, cancel := context.WithTimeout(ctx, time.Minute)
		faults, err := look(step, all)
		alerts, due := s.judge(time.Now(), faults)
		tracker.Raise("daemons", alerts...)
		for _, fault := range due {
			failure := fault.cure(step)
			if err = errors.Join(err, failure); failure == nil {
				s.cured[fault.subject] = cured{fault.state, time.Now()}
			}
		}
		tracker.Note("keep the daemons running", err)
		cancel()
	}
}

func look(ctx context.Context, all []daemon) (faults []fault, err error) {
	var wanted []systemd.Unit
	for _, d := range all {
		if d.wanted() {
			wanted = append(wanted, d.unit)
		}
	}
	stopped, unitsErr := systemd.Stopped(ctx, wanted)
	suspended, processesErr := process.Suspended()

	for _, unit := range systemd.Frozen() {
		faults = append(faults, fault{subject: string(unit), state: "frozen", patience: 2 * every, cure: thawer.Start})
	}
	for _, d := range all {
		switch name := string(d.unit); {
		case slices.Contains(stopped, d.unit):
			faults = append(faults, fault{subject: name, state: "stopped", patience: every, cure: d.restart})
		case slices.ContainsFunc(suspended, func(p process.Process) bool { return p.Unit == name }):
			faults = append(faults, fault{subject: name, state: "frozen", patience: d.patience, cure: d.restart})
		}
	}
	for _, p := range suspended {
		// A child cannot be restarted without the whole server.
		if p.Unit == postgresUnit && p.Parent != 1 {
			faults = append(faults, fault{
				subject: fmt.Sprintf("Process %d (%s)", p.PID, p.Title), state: "frozen", patience: childPatience, quiet: true,
				cure: func(context.Context) error { return syscall.Kill(p.PID, syscall.SIGCONT) },
			})
		}
	}
	return faults, errors.Join(unitsErr, processesErr)
}

// judge returns the alerts that stand, and the faults to cure now.
func (s *supervisor) judge(now time.Time, faults []fault) (alerts []alert.Alert, due []fault) {
	const action = "Find out who or what did it. To keep a daemon stopped, stop pgkeel first."
	earlier := s.since
	s.since = map[string]time.Time{}
	for _, f := range faults {
		since, seen := earlier[f.subject]
		if !seen {
			since = now
		}
		s.since[f.subject] = since
		overdue := seen && now.Sub(since) >= f.patience
		if overdue {
			due = append(due, f)
		}
		// One look may fall between a stop and a start.
		if overdue || seen && !f.quiet {
			alerts = append(alerts, alert.Alert{
				Name: alert.DaemonDown, Unhealthy: true, Action: action,
				Summary: fmt.Sprintf("%s on %s is %s, and the agent is reviving it.", f.subject, s.node, f.state),
			})
		}
	}
	for _, subject := range slices.Sorted(maps.Keys(s.cured)) {
		if last := s.cured[subject]; now.Sub(last.at) > remembered {
			delete(s.cured, subject)
		} else if _, again := s.since[subject]; !again {
			alerts = append(alerts, alert.Alert{
				Name: alert.DaemonDown, Action: action,
				Summary: fmt.Sprintf("%s on %s was %s, and the agent has revived it.", subject, s.node, last.state),
			})
		}
	}
	return alerts, due
}
