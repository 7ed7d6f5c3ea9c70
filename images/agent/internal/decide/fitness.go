package decide

import (
	"slices"
	"time"

	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/wal"
)

// troubleRemembered is how long a stall or a false alarm counts toward the patience for the next.
const troubleRemembered = 10 * time.Minute

// Probes say when the node's server last did each kind of work for its agent.
type Probes struct {
	// LoggedIn includes a refusal that only a working postmaster gives, such as "too many clients".
	LoggedIn time.Time
	// Committed is a commit that waited for the disk, and Acknowledged one that waited for a standby too, as a client's does.
	Committed, Acknowledged time.Time
}

// MustCommit reports whether the node's server is one that others rely on to take writes.
func (v View) MustCommit() bool {
	return v.Server.Writable() && (v.Name == v.record().Primary || v.Name == v.Spec.Witness())
}

// fitnessWatch judges the node's own server by the work that it has done.
type fitnessWatch struct {
	lastLook               time.Time
	upSince, writableSince time.Time
	// flushed is the server's last position, and progress is when that changed.
	flushed  wal.LSN
	progress time.Time

	stalled bool
	// stalls are when the recent ones ended.
	stalls []time.Time
}

func (w *fitnessWatch) update(o Observation, v *View) {
	timing, server := v.Spec.Timing(), o.Server
	if o.Now.Sub(w.lastLook) > timing.Stall()/2 {
		// The agent itself was held up, and so were its probes.
		w.upSince, w.writableSince = time.Time{}, time.Time{}
	}
	w.lastLook = o.Now
	w.upSince = since(w.upSince, server.Phase != report.Stopped, o.Now)
	w.writableSince = since(w.writableSince, v.MustCommit(), o.Now)
	// A disk that flushes other sessions' WAL is only slow, however long the probe queues.
	if server.Flushed != w.flushed {
		w.flushed, w.progress = server.Flushed, o.Now
	}

	// If the load is to blame, the next primary stalls as well. Growing patience ends that loop.
	w.stalls = slices.DeleteFunc(w.stalls, func(ended time.Time) bool { return o.Now.Sub(ended) > troubleRemembered })
	limit := timing.Stall() << max(len(w.stalls)-1, 0)
	overdue := func(began time.Time, done ...time.Time) bool {
		return !began.IsZero() && o.Now.Sub(slices.MaxFunc(append(done, began), time.Time.Compare)) > limit
	}
	switch {
	case overdue(w.upSince, o.Probes.LoggedIn):
		v.StalledAt = report.Login
	case overdue(w.writableSince, o.Probes.Committed, w.progress):
		v.StalledAt = report.Commit
	}
	if w.stalled && v.StalledAt == "" {
		w.stalls = append(w.stalls, o.Now)
	}
	w.stalled = v.StalledAt != ""

	v.Committing = min(o.Now.Sub(o.Probes.Committed), o.Now.Sub(w.progress)) < 2*timing.Probe()
	v.Unacknowledged = v.MustCommit() && v.Name != v.Spec.Witness() && o.Now.Sub(o.Probes.Acknowledged) > timing.Grace()
}
