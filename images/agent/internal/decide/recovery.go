package decide

import (
	"time"

	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/wal"
)

// recoveryWatch tells a standby that is slow to open from one that never will. A standby receives its last segment
// again at each start, so damage in the primary's copy overwrites WAL that its own pages need.
type recoveryWatch struct {
	// due is when the WAL is next read. The pause doubles, since a long recovery has much to read.
	due   time.Time
	pause time.Duration
	// short is where the WAL last ended, before the minimum recovery point. One look may race with the receiver.
	short wal.Position
}

// update returns true when the last inspection is used up.
func (w *recoveryWatch) update(now time.Time, v *View) (inspectAnew bool) {
	// After a rewind the WAL is short by nature.
	if v.Server.Phase != report.Starting || !v.Server.Standby || v.State.Rewound.LSN != 0 {
		*w = recoveryWatch{}
		return false
	}
	if w.due.IsZero() {
		w.pause = v.Spec.Timing().Stall()
		w.due = now.Add(w.pause)
		return false
	}
	if v.SlowToOpen = now.After(w.due); !v.SlowToOpen || v.WAL == nil {
		return false
	}
	end := v.WAL.End
	if v.CannotOpen = end.LSN < v.Server.Replayed && end == w.short; v.CannotOpen {
		return false
	}
	if w.short = end; end.LSN >= v.Server.Replayed {
		w.pause *= 2
	}
	w.due = now.Add(w.pause)
	return true
}
