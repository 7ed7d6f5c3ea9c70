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
	// couldTakeOver is when the standby last was fit to be promoted without delay.
	couldTakeOver time.Time
	// goal is a past position of the primary, which the standby is timed to replay.
	goal        wal.LSN
	goalSince   time.Time
	fitForReads bool
}

func newStandbyWatch(now time.Time, agents map[string]Heard[report.Report], v View) *standbyWatch {
	w := &standbyWatch{flushed: v.Server.Flushed, standbys: map[string]*standby{}}
	for _, name := range without(v.Spec.Copies(), v.Name) {
		s := &standby{keptUp: now, couldTakeOver: now, goal: v.Server.Flushed, goalSince: now}
		// A restart of this agent must not end the sessions on a server that keeps up.
		sender := v.Server.Senders[name]
		s.fitForReads = sender.Streaming && sender.Replayed.Behind(v.Server.Flushed) <= joinLag
		// One that went silent while the primary was down gets no second wait.
		if _, answers := v.Peers[name]; !answers && !agents[name].At.IsZero() {
			s.keptUp = agents[name].At
		}
		w.standbys[name] = s
	}
	return w
}

func (w *standbyWatch) update(now time.Time, agents map[string]Heard[report.Report], silence *silenceWatch, v *View) {
	names, timing := without(v.Spec.DataNodes(), v.Name), v.Spec.Timing()
	var fitMember bool
	for _, name := range names {
		s, sender := w.standbys[name], v.Server.Senders[name]
		keepsUp := s.timeFlush(now, sender, w.flushed, agents[name].At)
		replays := s.timeReplay(now, sender, v.Server.Flushed)
		if replays && !v.leaving(name) {
			v.FitForReads = append(v.FitForReads, name)
		}

		agent, answers := v.Peers[name]
		open := answers && agent.Server.Phase == report.Running
		if open && agent.CaughtUp() && replays && sender.Streaming {
			s.couldTakeOver = now
		}
		// Two that fall behind together both stay.
		fitMember = fitMember || v.record().Member(name) && !v.leaving(name) && now.Sub(s.couldTakeOver) < timing.Grace()/2

		// One that is down and holds commits up gets no grace. Its last flush may have come a poll before it was seen.
		left := silence.left(s.keptUp) - timing.Poll
		down := !open && !keepsUp && left <= 0
		v.Suspect = v.Suspect || v.record().Member(name) && !down && left < timing.Poll

		switch {
		case down || silence.until.Sub(s.keptUp) >= timing.Grace() || agent.StalledAt != "" || v.standbyLosesPackets(name):
			v.LostStandbys = append(v.LostStandbys, name)
		case answers && (!open || !agent.CaughtUp()):
		// A sender also counts as streaming when it has reached the end of an earlier timeline.
		case keepsUp && sender.Flushed > v.Server.Log.Begin() && sender.Flushed.Behind(v.Server.Flushed) <= joinLag:
			v.SyncCandidates = append(v.SyncCandidates, name)
		}
	}
	// A promotion waits for every member. But a second copy of each commit matters more, so the last one stays.
	for _, name := range names {
		if fitMember && now.Sub(w.standbys[name].couldTakeOver) >= timing.Grace() {
			v.LostStandbys, v.SyncCandidates = union(v.LostStandbys, []string{name}), without(v.SyncCandidates, name)
		}
	}
	for _, name := range v.Spec.Replicas() {
		if w.standbys[name].timeReplay(now, v.Server.Senders[name], v.Server.Flushed) {
			v.FitForReads = append(v.FitForReads, name)
		}
	}
	w.flushed, w.required = v.Server.Flushed, v.State.Required
}

// timeFlush reports whether the standby has flushed more, or all that the primary had at the last look.
func (s *standby) timeFlush(now time.Time, sender report.Sender, goal wal.LSN, agentHeard time.Time) bool {
	progress := sender.Flushed > s.last.Flushed
	keepsUp := sender.Streaming && (progress || sender.Flushed >= goal)
	// A sender outlives a dead standby, so one with nothing to send needs a sign of life. Its timer
	// must not wait for the next commit: the clients may have lost their address with it.
	if keepsUp && (progress || sender.Reply != s.last.Reply) {
		s.keptUp = now
	} else if keepsUp && agentHeard.After(s.keptUp) {
		s.keptUp = agentHeard
	}
	s.last = sender
	return keepsUp
}

// timeReplay reports whether the standby replays within readLag.
func (s *standby) timeReplay(now time.Time, sender report.Sender, flushed wal.LSN) bool {
	inTime := now.Sub(s.goalSince) <= readLag
	if sender.Streaming && sender.Replayed >= s.goal {
		s.goal, s.goalSince, s.fitForReads = flushed, now, inTime
	}
	return s.fitForReads && inTime
}
