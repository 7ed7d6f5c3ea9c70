package simulation

import (
	"fmt"
	"slices"
	"time"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/wal"
)

// task mirrors the agent's slow actions.
type task struct {
	action    action.Name
	done      bool
	barrier   wal.LSN
	extent    *wal.Extent
	whole     bool
	unfetched bool
}

func (t *task) doing() action.Name {
	if t == nil {
		return ""
	}
	return t.action
}

func (t *task) abandonCopy() {
	if t.doing() == action.Clone || t.doing() == action.Rewind {
		t.done = true
	}
}

func (a *agent) collectTask() {
	t := a.task
	if t == nil || !t.done {
		return
	}
	a.task = nil
	if t.whole {
		a.host.disk.state.Rebuilding, a.host.disk.state.Keep, a.host.disk.wiped = false, "", false
	}
	if t.extent != nil {
		a.watch.Inspected(*t.extent)
	}
	if t.unfetched {
		a.watch.FetchFailed()
	}
	if t.barrier != 0 {
		a.watch.BarrierSet(t.barrier)
	}
}

func (a *agent) act(work action.Name) {
	switch s := a.host.server; work {
	case action.Reload:
	case action.Start:
		a.w.startServer(a.host)
	case action.TerminateSessions, action.UnblockReplay:
		if s.answers() {
			s.terminateSessions()
		}
	default:
		a.task = &task{action: work}
		a.work(a.task, s)
	}
}

func (a *agent) work(t *task, s *server) {
	finish := func() { t.done = true }
	switch {
	case t.action == action.Initialize:
		a.slowly(t, func() {
			if a.host.disk.data == nil {
				first := history{{a.w.unique(), 1}}
				a.host.disk.data = &database{systemID: fmt.Sprint(a.w.unique()), wal: first, pages: first}
			}
			finish()
		})
	case t.action == action.Clone || t.action == action.Rewind:
		a.rebuild(t)
	case t.action == action.InspectWAL:
		a.w.after(a.w.lag(), &a.process, func() { t.extent, t.done = new(a.host.disk.data.extent()), true })
	case s == nil:
		finish()
	case t.action == action.FetchWAL:
		a.fetchWAL(t, s)
	case t.action == action.Halt:
		s.end()
		finish()
	case t.action == action.Stop:
		s.stop()
		a.w.await(&a.process, func() bool { return s.ended }, finish)
	case t.action == action.Promote:
		s.promoting = s.standby && s.answers()
		a.w.await(&a.process, func() bool { return s.ended || !s.promoting }, finish)
	case t.action == action.Barrier:
		a.barrier(t, s, a.host.disk.state.Required)
	default:
		panic("the model lacks the action " + t.action)
	}
}

func (a *agent) slowly(t *task, then func()) {
	a.w.after(a.w.upTo(time.Second)+a.w.lag(), &a.process, func() {
		if !t.done {
			then()
		}
	})
}

// barrier mirrors postgres.Server.Barrier.
func (a *agent) barrier(t *task, s *server, required []string) {
	once := func(holds func() bool, then func()) {
		a.w.await(&a.process, func() bool { return holds() || !s.writable() }, func() {
			if t.done = !s.writable(); !t.done {
				then()
			}
		})
	}
	dropped := func(sender *stream) bool { return sender.counts && !slices.Contains(required, sender.to.host.name) }

	s.reload()
	once(func() bool { return s.postmasterDue == 0 }, func() {
		if t.done = !slices.Equal(s.postmaster.Required, required); t.done {
			return
		}
		once(func() bool { return s.checkpointerDue == 0 }, func() {
			s.write()
			s.senders = slices.DeleteFunc(s.senders, dropped)
			t.barrier, t.done = lsn(len(s.wal)), true
		})
	})
}

// rebuild clones or rewinds. The data is of no use from the first change to the last.
func (a *agent) rebuild(t *task) {
	w, disk, source := a.w, &a.host.disk, a.w.host(a.host.disk.state.Record.Primary)
	from, old := source.server, disk.data
	reachable := func() bool { return from.writable() && w.talks(a.host, source) }
	if !reachable() {
		t.done, t.whole = true, t.action == action.Rewind
		return
	}
	if a.host.server != nil {
		w.fail(safety, "%s changes the files of a running server", a.host.name)
	}
	w.overwrites(a.host, from.wal)
	copied := from.copy()
	disk.data = nil
	a.slowly(t, func() {
		if t.done = true; !reachable() {
			return
		}
		if t.action == action.Clone {
			disk.data, t.whole = from.copy(), true
			return
		}
		// pg_rewind needs a consistent target, and the WAL since the fork on both sides.
		if fork := old.wal.shared(from.wal); fork < max(old.oldest, from.oldest) || !old.wal.contains(old.pages) {
			w.log(a.host, "the rewind fails")
			return
		}
		if old.unlogged {
			w.fail(safety, "%s is rewound, although its pages hold changes that its WAL has lost", a.host.name)
		}
		// The files are newer than the WAL that came with them, so the rest must be streamed.
		copied.pages = slices.Clip(from.wal)
		disk.data, t.whole = copied, true
	})
}

// fetchWAL finds in the archive, as a rule, what the primary has recycled.
func (a *agent) fetchWAL(t *task, s *server) {
	from := a.w.host(a.host.disk.state.Record.Primary).server
	if from == nil {
		t.done = true
		return
	}
	archived := slices.Clip(from.wal[:min(from.oldest, len(from.wal))])
	a.slowly(t, func() {
		switch t.done = true; {
		case a.host.disk.state.Fenced():
			a.w.fail(safety, "%s takes WAL from the archive while it is fenced", a.host.name)
		case s.ended || s.wal.contains(archived):
		case !archived.contains(s.wal) || a.w.chance(0.3):
			t.unfetched = true
		default:
			s.append(archived[len(s.wal):]...)
		}
	})
}
