package replay

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	pollInterval = 2 * time.Millisecond
	// settle is how long pgreplay must have polled for one item. It is in CPU time, which does not
	// pass while a busy machine keeps pgreplay from sending.
	settle = 5 * time.Millisecond
	// longest is the pause between two looks at a wait that goes on.
	longest = time.Second
	// stallsShown keeps thousands of like stalls from burying the statistics.
	stallsShown = 5
)

// watcher breaks stalls. pgreplay keeps the order of the log, so it sends nothing while the
// session of the next statement is busy. If that session waits for a lock that only a later
// statement releases, it waits for ever.
type watcher struct {
	conn *pgx.Conn
	pid  int
	// items is pgreplay's input, so its offset is pgreplay's.
	items  *os.File
	size   int64
	cursor cursor

	// ports are pgreplay's as of that turnover of its sessions.
	ports    []int
	turnover int
	// awaited is what pgreplay was last seen to wait for, since it last moved.
	awaited activity
	// victim is the last statement that was cancelled.
	victim    backend
	cancelled time.Time
	stalls    int
}

// watch works until pgreplay has ended.
func (w *watcher) watch(ctx context.Context, ended <-chan struct{}) error {
	var position int64
	var lastCPU time.Duration
	cpuBudget, looked, started, shown := settle, time.Now(), time.Now(), time.Now()
	for running := true; running; {
		select {
		case <-ended:
			running = false
		case <-time.After(pollInterval):
		}
		// In this order, all CPU time between two readings at one offset was spent at that offset.
		cpu, gone := cpuTime(w.pid)
		offset, err := w.items.Seek(0, io.SeekCurrent)
		switch spent := cpu - lastCPU; {
		case err != nil:
		case offset != position:
			err = w.cursor.advance(offset)
			lastCPU, _ = cpuTime(w.pid) // the next round sees that it has ended
			position, cpuBudget, looked, w.awaited = offset, settle, time.Now(), nil
		case gone == nil && (spent >= cpuBudget || time.Since(looked) >= longest):
			err = w.look(ctx, spent)
			lastCPU, cpuBudget, looked = cpu, min(2*cpuBudget, longest), time.Now()
		}
		if err != nil {
			return err
		}
		if time.Since(shown) >= progressEvery {
			shown = time.Now()
			log.Printf("%.0f s: %d %% replayed, %d stalls broken%s", time.Since(started).Seconds(), 100*position/w.size, w.stalls, w.awaited)
		}
	}
	return nil
}

// look is for a pgreplay that has spent that CPU time without a move.
func (w *watcher) look(ctx context.Context, spent time.Duration) (err error) {
	if w.cursor.next == nil || spent > 0 && spent < settle {
		return nil
	}
	if w.turnover != w.cursor.turnover {
		if w.ports, err = localPorts(w.pid); err != nil {
			return err
		}
		w.turnover = w.cursor.turnover
	}
	all, err := readActivity(ctx, w.conn, w.ports)
	if err != nil {
		return err
	}

	// pgreplay connects one session at a time, so the server has them in the order of the file.
	backends, sessions := all.replayed(), w.cursor.sessions
	matched := len(backends) == len(sessions)
	next := w.cursor.index(w.cursor.next.session)
	for i, b := range backends {
		// Any session may hold up a pgreplay that does not poll, as it does not once a part of an
		// answer has come. So may any, for all we know, if the server has ended one for good.
		suspect := spent == 0 || matched && i == next || !matched && spent >= longest/4
		if !suspect || b.Idle {
			continue
		}
		if w.awaited = all.chain(b); !w.awaited.stuck() {
			continue
		}
		broken, err := w.breakStall(ctx, b)
		if broken && matched {
			sessions[i].aborted = sessions[i].inTransaction
		}
		return err
	}
	return nil
}

func (w *watcher) breakStall(ctx context.Context, b backend) (broken bool, err error) {
	// A second cancel could hit the next statement. It is for a function that catches the first.
	again := b.PID == w.victim.PID && b.Since.Equal(w.victim.Since)
	if again && time.Since(w.cancelled) < longest {
		return false, nil
	}
	hit, err := cancel(ctx, w.conn, b)
	if err != nil || !hit {
		return false, err
	}
	if w.victim, w.cancelled = b, time.Now(); again {
		return false, nil
	}
	if w.stalls++; w.stalls <= stallsShown {
		log.Printf("Stall %d, broken by cancelling the statement of process %d:%s", w.stalls, b.PID, w.awaited)
	} else if w.stalls == stallsShown+1 {
		log.Print("Further stalls are only counted.")
	}
	return true, nil
}

func (w *watcher) summary() string {
	if w.stalls == 0 {
		return "The replay never stalled."
	}
	return fmt.Sprintf("Stalls broken: %d\nStatements skipped: %d (%[1]d cancelled, and %[3]d more in the transactions that this rolled back)",
		w.stalls, w.stalls+w.cursor.skipped, w.cursor.skipped)
}
