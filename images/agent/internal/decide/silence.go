package decide

import (
	"slices"
	"time"

	"pgkeel/agent/internal/model/spec"
)

// silenceWatch decides how long a node may be silent, and learns from the times that this was too short.
type silenceWatch struct {
	lastLook time.Time
	// until is the time up to which silence counts at this look.
	until     time.Time
	detection time.Duration

	// heard has the run of each peer's agent, and when that last answered.
	heard       map[string]Heard[string]
	falseAlarms []time.Time
}

func (w *silenceWatch) update(o Observation, cluster spec.Spec) {
	timing := cluster.Timing()
	// An agent that was held up has not been listening, so it judges at its next look.
	if w.until = o.Now; !w.lastLook.IsZero() && o.Now.Sub(w.lastLook) > 4*timing.Poll {
		w.until = w.lastLook
	}
	w.lastLook = o.Now

	w.falseAlarms = slices.DeleteFunc(w.falseAlarms, func(at time.Time) bool { return o.Now.Sub(at) > troubleRemembered })
	for name, peer := range o.Peers {
		before, now := w.heard[name], Heard[string]{peer.Value.AgentRun(), peer.At}
		w.heard[name] = now
		pause := now.At.Sub(before.At)
		falseAlarm := !cluster.IsReplica(name) && now.Value == before.Value && pause >= w.detection && pause < timing.Grace()
		// One stall silences several peers.
		if last := len(w.falseAlarms) - 1; falseAlarm && (last < 0 || w.falseAlarms[last].Before(before.At.Add(pause/2))) {
			w.falseAlarms = append(w.falseAlarms, o.Now)
		}
	}
	// If the load is to blame, the next primary falls silent as well. Growing patience ends that loop.
	w.detection = timing.Lengthened(max(len(w.falseAlarms)-1, 0))
}

// left returns how much longer something that was last heard then may stay silent.
func (w *silenceWatch) left(heard time.Time) time.Duration {
	return heard.Add(w.detection).Sub(w.until)
}

func (w *silenceWatch) recent(heard time.Time) bool { return w.left(heard) > 0 }
