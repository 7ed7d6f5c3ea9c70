package decide

import (
	"slices"
	"time"

	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
)

// timed is one agent that watches a scene at its profile's pace.
type timed struct {
	*scene
	name  string
	watch *Watch
	now   time.Time
	heard map[string]Heard[report.Report]
}

func (s *scene) watchedBy(name, profile string) *timed {
	s.spec.Failover.Profile = profile
	a := &timed{scene: s, name: name, watch: NewWatch(s.spec, name, "id"), now: time.Now(), heard: map[string]Heard[report.Report]{}}
	a.pass(time.Second)
	return a
}

// pass returns the last view of a time in which those nodes were silent.
func (a *timed) pass(span time.Duration, silent ...string) (v View) {
	for range span / a.spec.Timing().Poll {
		a.now = a.now.Add(a.spec.Timing().Poll)
		for name, node := range a.reports {
			if name != a.name && !slices.Contains(silent, name) {
				a.heard[name] = Heard[report.Report]{*node, a.now}
			}
		}
		own := a.reports[a.name]
		v = a.watch.View(Observation{
			Now: a.now, State: own.State, Server: own.Server, Peers: a.heard, Witness: Heard[record.Record]{a.row, a.now},
			Informed: true, Probes: Probes{a.now, a.now, a.now},
		})
	}
	return v
}

func (a *timed) look(silent ...string) View { return a.pass(a.spec.Timing().Poll, silent...) }
