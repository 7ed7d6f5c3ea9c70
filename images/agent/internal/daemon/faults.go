package daemon

import (
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// errNotYet marks work that waits for something else, and has not failed.
var errNotYet = errors.New("not yet")

// faultAfter keeps the stumbles that go with every change of role out of the status.
const faultAfter = 2 * time.Second

// faults tracks unfinished work. Each piece is named so that it reads after "cannot" and "has yet to".
type faults struct {
	mu   sync.Mutex
	open map[string]fault
	// warnings are kept by topic.
	warnings map[string][]string
}

type fault struct {
	err   error
	since time.Time
}

func newFaults() *faults { return &faults{open: map[string]fault{}, warnings: map[string][]string{}} }

// warn replaces the warnings on a topic.
func (f *faults) warn(topic string, sentences ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.warnings[topic] = sentences
}

// note takes the latest outcome of a piece of work, and logs each new error once.
func (f *faults) note(work string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil {
		delete(f.open, work)
		return
	}
	last, known := f.open[work]
	if !known || errors.Is(last.err, errNotYet) {
		last.since = time.Now()
	}
	if !errors.Is(err, errNotYet) && (!known || last.err.Error() != err.Error()) {
		log.Print(sentence(work, err))
	}
	f.open[work] = fault{err, last.since}
}

// failing reports whether the work has failed for longer than a stumble.
func (f fault) failing() bool {
	return !errors.Is(f.err, errNotYet) && time.Since(f.since) > faultAfter
}

func (f *faults) list() (failing, pending, warnings []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, work := range slices.Sorted(maps.Keys(f.open)) {
		if fault := f.open[work]; fault.failing() {
			failing = append(failing, sentence(work, fault.err))
		} else {
			pending = append(pending, work)
		}
	}
	for _, topic := range slices.Sorted(maps.Keys(f.warnings)) {
		warnings = append(warnings, f.warnings[topic]...)
	}
	return failing, pending, warnings
}

func sentence(work string, err error) string {
	return fmt.Sprintf("cannot %s: %s", work, strings.Join(strings.Fields(err.Error()), " "))
}
