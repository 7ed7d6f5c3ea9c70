package decide

import (
	"time"

	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/wal"
)

const (
	// joinLag bounds how far behind a standby may be when commits start to wait for it.
	joinLag = wal.SegmentSize
	// readLag is how long a standby may take to replay a commit and still serve reads.
	readLag = 5 * time.Second
)

// standbyWatch judges the standbys for as long as a primary stays up.
type standbyWatch struct {
	required []string
	// flushed is the primary's position at the last look.
	flushed  wal.LSN
	standbys map[string]*standby
}

type standby struct {
	last   report.Sender
	keptUp time.Time
	// goal is a past position of the primary, which the standby is timed to replay.
	goal        wal.LSN
	goalSince   time.Time
	fitForReads bool
}

func newStandbyWatch(now time.Time, v View) *standbyWatch {
	w := &standbyWatch{flushed: v.Server.Flushed, standbys: map[string]*standby{}}
	for _, name := range without(v.Spec.DataNodes(), v.Name) {
		w.standbys[name] = &standby{keptUp: now, goal: v.Server.Flushed, goalSince: now}
	}
	return w
}

func (w *standbyWatch) update(now time.Time, agents map[string]Heard[report.Report], v *View) {
	for _, name := range without(v.Spec.DataNodes(), v.Name) {
		s, sender := w.standbys[name], v.Server.Senders[name]

		progress := sender.Flushed > s.last.Flushed
		keepsUp := sender.Streaming && (progress || sender.Flushed >= w.flushed)
		// A sender outlives a dead standby, so one with nothing to send needs a sign of life. Its timer
		// must not wait for the next commit: the clients may have lost their address with it.
		if keepsUp && (progress || sender.Reply != s.last.Reply) {
			s.keptUp = now
		} else if heard := agents[name].At; keepsUp && heard.After(s.keptUp) {
			s.keptUp = heard
		}
		s.last = sender

		switch {
		case now.Sub(s.keptUp) >= v.Spec.Timing().Detection:
			v.LostStandbys = append(v.LostStandbys, name)
		// A sender also counts as streaming when it has reached the end of an earlier timeline.
		case keepsUp && sender.Flushed > v.Server.Log.Begin() && sender.Flushed.Behind(v.Server.Flushed) <= joinLag:
			v.SyncCandidates = append(v.SyncCandidates, name)
		}

		inTime := now.Sub(s.goalSince) <= readLag
		if sender.Streaming && sender.Replayed >= s.goal {
			s.goal, s.goalSince, s.fitForReads = v.Server.Flushed, now, inTime
		}
		if s.fitForReads && inTime && !v.leaving(name) {
			v.FitForReads = append(v.FitForReads, name)
		}
	}
	w.flushed, w.required = v.Server.Flushed, v.State.Required
}
