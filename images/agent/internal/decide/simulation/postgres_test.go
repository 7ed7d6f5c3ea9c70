package simulation

import (
	"slices"
	"time"

	"pgkeel/agent/internal/model/report"
)

// server is one run of PostgreSQL. Each of its processes reads the configuration in its own time.
type server struct {
	process
	*database
	w *world
	// open is set once recovery has got far enough for sessions.
	open, promoting, stopping bool
	recovered                 int
	// id tells the runs apart, and refuses is set once the postmaster takes no more logins.
	id      int64
	refuses bool
	// blocked is set while a query holds replay up.
	blocked bool

	// postmaster is what new sessions and senders inherit.
	postmaster report.State
	// commitsWait is the checkpointer's word on whether any standby is required.
	commitsWait bool
	// upstream is the startup process's primary_conninfo.
	upstream string
	// These count the reloads that a process has been told of, and has yet to act on.
	postmasterDue, checkpointerDue, startupDue int

	clients int
	// waiting are the positions of the commits that are flushed here, and wait for a standby.
	waiting []int
	senders []*stream

	receiver *stream
	// received is forgotten in a restart, although the WAL is still on disk.
	received, replayed int
}

// stream is a replication connection. Either end may outlive the other.
type stream struct {
	from, to *server
	// counts is set while the sender believes that its standby is required.
	counts, caughtUp bool
	// sent is the standby's latest feedback, and heard the latest that has reached the sender.
	sent, heard                feedback
	senderHeard, receiverHeard time.Duration
}

type feedback struct{ flushed, replayed int }

func (w *world) startServer(h *host) {
	if h.server != nil || h.disk.data == nil {
		return
	}
	if !h.disk.data.resent {
		h.disk.data.cutAt(len(h.disk.data.readable()))
	}
	w.starts(h)
	s := &server{
		process: process{host: h}, database: h.disk.data, w: w, id: int64(w.unique()),
		postmaster: h.config, commitsWait: len(h.config.Required) > 0, upstream: h.config.Upstream,
	}
	h.server, s.shutDown, h.outdated, h.lowers = s, false, false, false
	s.recovered, s.replayed = len(s.wal), min(len(s.pages), len(s.wal))
	w.after(w.upTo(time.Second)+w.lag(), &s.process, s.work)
}

func (s *server) end() {
	s.ended, s.host.server, s.receiver, s.senders = true, nil, nil, nil
}

func (s *server) answers() bool { return s != nil && s.open && !s.stopping && !s.ended }

func (s *server) writable() bool { return s.answers() && !s.standby }

func (s *server) work() {
	if s.host == s.w.witness {
		s.open = true
		return
	}
	s.w.after(s.w.upTo(2*s.w.timing.Poll), &s.process, s.work)
	if s.host.diskHung > s.w.now {
		return
	}
	if s.standby {
		s.replay()
		s.receive()
		return
	}
	s.open = true
	s.send()
	s.serveClients()
}

func (s *server) write() {
	s.append(entry{s.w.unique(), s.wal.timeline()})
}

// serveClients keeps sessions open for as long as PostgreSQL would, whatever the poolers do.
func (s *server) serveClients() {
	if s.postmaster.Admit && s.clients == 0 && !s.stopping {
		s.clients = 1
		s.w.read(s, s.recovered)
	}
	if s.clients > 0 && len(s.waiting) < 20 && s.w.chance(s.w.load) {
		s.write()
		s.waiting = append(s.waiting, len(s.wal))
	}
	s.release()
}

func (s *server) release() {
	confirmed := len(s.wal)
	if s.commitsWait {
		confirmed = 0
		for _, sender := range s.senders {
			if sender.counts && sender.caughtUp {
				confirmed = max(confirmed, sender.heard.flushed)
			}
		}
	}
	for len(s.waiting) > 0 && s.waiting[0] <= confirmed {
		s.w.acknowledge(s, s.waiting[0])
		s.waiting = s.waiting[1:]
	}
}

func (s *server) terminateSessions() { s.clients, s.waiting, s.blocked = 0, nil, false }

func (s *server) send() {
	w := s.w
	s.senders = slices.DeleteFunc(s.senders, func(sender *stream) bool {
		standby := sender.to.host
		if w.passes(standby, s.host) && max(standby.frozen, standby.streamStalled) <= w.now {
			if sender.to.receiver != sender && sender.heard == sender.sent {
				return true
			}
			sender.heard, sender.senderHeard = sender.sent, w.now
		}
		return w.now-sender.senderHeard > w.timing.DeadConnection() || sender.sent.flushed < s.oldest
	})
}

func (s *server) replay() {
	if s.host.replayStalled <= s.w.now && !s.blocked {
		s.replayed = min(len(s.readable()), s.replayed+s.w.IntN(16))
	}
	switch replayed := s.wal[:s.replayed]; {
	case !replayed.contains(s.pages) && !s.pages.contains(replayed):
		s.w.log(s.host, "PostgreSQL gives up: its WAL does not lead to its minimum recovery point")
		s.end()
		return
	case len(replayed) >= len(s.pages):
		if !s.open || s.w.chance(0.2) {
			s.pages = replayed
		}
		s.open = true
	}
	if s.promoting && s.replayDone() {
		s.leaveRecovery()
		s.w.promoted(s)
	}
}

func (s *server) leaveRecovery() {
	s.standby, s.promoting, s.recovered, s.receiver = false, false, 0, nil
	s.cutAt(s.replayed)
	s.append(entry{s.w.unique(), s.wal.timeline() + 1})
}

func (s *server) replayDone() bool { return s.receiver == nil && s.replayed == len(s.readable()) }

func (s *server) receive() {
	w, r := s.w, s.receiver
	switch {
	case s.ended || !s.standby:
	case !s.promoting && !s.resent && s.received == 0 && s.unreadable == s.replayed+1:
		// A run that has received nothing yet takes the damage for the end of its WAL.
		s.cutAt(s.replayed)
	case s.promoting, s.unreadable != 0 && s.replayed == len(s.readable()):
		s.receiver = nil
	case r == nil:
		s.connect()
	case !w.passes(r.from.host, s.host) || max(r.from.host.frozen, s.host.streamStalled) > w.now:
		if w.now-r.receiverHeard > w.timing.DeadConnection() {
			s.receiver = nil
		}
	case !slices.Contains(r.from.senders, r):
		s.receiver = nil
	default:
		s.append(r.from.wal[len(s.wal):min(len(r.from.wal), len(s.wal)+w.IntN(16))]...)
		s.received, r.receiverHeard = len(s.wal), w.now
		r.sent, r.caughtUp = feedback{s.received, s.replayed}, r.caughtUp || s.received == len(r.from.wal)
	}
}

// connect follows the startup process, which first replays the WAL that it has and heeds its signals.
func (s *server) connect() {
	if s.startupDue > 0 {
		s.upstream = s.host.config.Upstream
	}
	w, source := s.w, s.w.host(s.upstream)
	if source == nil || !s.replayDone() || !w.talks(s.host, source) || s.host.streamStalled > w.now || w.chance(0.3) {
		return
	}
	from := source.server
	if !from.takesStandby(s) {
		return
	}
	if !from.wal.contains(s.wal) {
		w.fail(safety, "%s streams from %s, whose WAL differs from position %d on", s.host.name, source.name, s.wal.shared(from.wal)+1)
	}
	s.receiver = &stream{
		from: from, to: s, counts: slices.Contains(from.postmaster.Required, s.host.name),
		sent: feedback{len(s.wal), s.replayed}, senderHeard: w.now, receiverHeard: w.now,
	}
	from.senders = append(from.senders, s.receiver)
	w.log(s.host, "streams from %s, at position %d of %d", source.name, len(s.wal), len(from.wal))
}

// takesStandby goes by timeline and position, as PostgreSQL does.
func (s *server) takesStandby(standby *server) bool {
	if !s.writable() || s.refuses {
		return false
	}
	_, barred := s.postmaster.Barred[standby.host.name]
	slotInUse := slices.ContainsFunc(s.senders, func(other *stream) bool { return other.to.host == standby.host })
	end := len(standby.wal)
	return !barred && !slotInUse && end >= s.oldest && end <= len(s.wal) && s.wal[end-1].timeline == standby.wal.timeline()
}

// reload reaches the postmaster, which then tells the others. Each reads the file as it is by then.
func (s *server) reload() {
	later := func(due *int, stalled time.Duration, read func(config report.State)) {
		*due++
		s.w.after(s.w.remaining(stalled)+s.w.lag(), &s.process, func() { *due--; read(s.host.config) })
	}
	later(&s.postmasterDue, 0, func(config report.State) {
		s.postmaster = config
		later(&s.checkpointerDue, s.host.checkpointerStalled, func(config report.State) {
			s.commitsWait = len(config.Required) > 0
			s.release()
		})
		later(&s.startupDue, s.host.replayStalled, func(config report.State) {
			if config.Upstream != s.upstream {
				s.upstream, s.receiver = config.Upstream, nil
			}
		})
		for _, sender := range s.senders {
			later(new(int), s.host.sendersStalled, func(config report.State) {
				sender.counts = slices.Contains(config.Required, sender.to.host.name)
			})
		}
	})
}

// stop is a fast shutdown. A primary waits until its connected standbys have the last checkpoint, and then for its archiver.
func (s *server) stop() {
	if s.stopping {
		return
	}
	s.stopping = true
	s.terminateSessions()
	s.senders = slices.DeleteFunc(s.senders, func(sender *stream) bool { return sender.to.host == s.w.replica })
	s.w.after(s.w.lag(), &s.process, func() {
		if s.standby {
			if s.open {
				s.pages = s.wal[:s.replayed]
			}
			s.end()
			return
		}
		s.write()
		s.pages, s.shutDown = s.wal[:len(s.wal)-1], true
		s.w.await(&s.process, func() bool {
			return !slices.ContainsFunc(s.senders, func(sender *stream) bool { return sender.heard.flushed < len(s.wal) })
		}, func() { s.w.after(s.w.upTo(time.Second), &s.process, s.end) })
	})
}

// observe mirrors postgres.Server.Observe. A postmaster heeds its signals before it takes a session.
func (h *host) observe(newSession bool) report.Server {
	s, data := h.server, h.disk.data
	if s.answers() && (!newSession || s.postmasterDue == 0 && !s.refuses) {
		return s.ask()
	}
	seen := report.Server{Phase: report.Stopped}
	if s != nil {
		seen.Phase = report.Starting
	} else if h.tidying {
		seen.Phase, seen.Exited = report.Starting, true
	}
	if h.disk.whole() {
		seen.SystemID, seen.Standby, seen.Log = data.systemID, data.standby, data.log()
		seen.Flushed, seen.Replayed = lsn(len(data.pages)), lsn(len(data.pages))
		if data.shutDown {
			seen.ShutdownAt = seen.Flushed
		}
	}
	return seen
}

func (s *server) ask() report.Server {
	seen := report.Server{
		Phase: report.Running, Started: s.id, SystemID: s.systemID, Standby: s.standby, Log: s.log(), Clients: s.clients,
		Upstream: s.postmaster.Upstream, Required: s.postmaster.Required, Flushed: lsn(len(s.wal)),
	}
	if s.standby {
		seen.Flushed, seen.Replayed = lsn(max(s.received, s.replayed)), lsn(s.replayed)
		seen.Streaming, seen.ReplayDone = s.receiver != nil, s.replayDone()
		seen.ReplayBroken, seen.ReplayBlocked = seen.ReplayDone && seen.Replayed < seen.Flushed, s.blocked
	}
	if len(s.senders) > 0 {
		seen.Senders = map[string]report.Sender{}
	}
	for _, sender := range s.senders {
		seen.Senders[sender.to.host.name] = report.Sender{
			Streaming: sender.caughtUp, Flushed: lsn(sender.heard.flushed), Replayed: lsn(sender.heard.replayed),
			Reply: int64(sender.senderHeard / time.Second),
		}
	}
	return seen
}
