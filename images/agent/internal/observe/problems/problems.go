// Package problems tracks the work of an agent that is unfinished or keeps failing, and its alerts, for the status.
package problems

import (
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"pgkeel/agent/internal/model/alert"
)

// ErrNotYet marks work that waits for something else, and has not failed.
var ErrNotYet = errors.New("not yet")

// faultAfter keeps the brief errors that go with every change of role out of the status.
const faultAfter = 2 * time.Second

// Tracker knows each piece of work by a name that starts with a verb, such as "route clients". The status
// puts that after "cannot", or turns it into "is routing clients".
type Tracker struct {
	mu   sync.Mutex
	open map[string]fault
	// warnings and alerts are kept by topic.
	warnings map[string][]string
	alerts   map[string][]alert.Alert
}

type fault struct {
	err   error
	since time.Time
}

// NewTracker returns one with no problems.
func NewTracker() *Tracker {
	return &Tracker{open: map[string]fault{}, warnings: map[string][]string{}, alerts: map[string][]alert.Alert{}}
}

// Warn replaces the warnings on a topic.
func (t *Tracker) Warn(topic string, sentences ...string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.warnings[topic] = sentences
}

// Raise replaces the alerts on a topic, so with none it clears them. It logs each as it comes up.
func (t *Tracker) Raise(topic string, alerts ...alert.Alert) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, raised := range alerts {
		if !slices.ContainsFunc(t.alerts[topic], func(old alert.Alert) bool { return old.Name == raised.Name }) {
			log.Printf("alert %s: %s", raised.Name, raised.Summary)
		}
	}
	t.alerts[topic] = alerts
}

// Alerts returns those that stand.
func (t *Tracker) Alerts() (alerts []alert.Alert) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, topic := range slices.Sorted(maps.Keys(t.alerts)) {
		alerts = append(alerts, t.alerts[topic]...)
	}
	return alerts
}

// Note takes the latest outcome of a piece of work, and logs each new error once.
func (t *Tracker) Note(work string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil {
		delete(t.open, work)
		return
	}
	last, known := t.open[work]
	if !known || errors.Is(last.err, ErrNotYet) {
		last.since = time.Now()
	}
	if !errors.Is(err, ErrNotYet) && (!known || last.err.Error() != err.Error()) {
		log.Print(sentence(work, err))
	}
	t.open[work] = fault{err, last.since}
}

// failing reports whether the work has failed for more than a moment.
func (f fault) failing() bool {
	return !errors.Is(f.err, ErrNotYet) && time.Since(f.since) > faultAfter
}

// List returns the failures and the warnings as sentences, and the names of the work that is only unfinished.
func (t *Tracker) List() (failing, pending, warnings []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, work := range slices.Sorted(maps.Keys(t.open)) {
		if fault := t.open[work]; fault.failing() {
			failing = append(failing, sentence(work, fault.err))
		} else {
			pending = append(pending, work)
		}
	}
	for _, topic := range slices.Sorted(maps.Keys(t.warnings)) {
		warnings = append(warnings, t.warnings[topic]...)
	}
	return failing, pending, warnings
}

func sentence(work string, err error) string {
	return fmt.Sprintf("cannot %s: %s", work, strings.Join(strings.Fields(err.Error()), " "))
}
