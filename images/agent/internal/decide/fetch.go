package decide

import (
	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/report"
)

// FollowsPrimary reports whether this standby is to take the recorded primary's WAL now, with no change of roles in sight.
func (v View) FollowsPrimary() bool {
	rec := v.record()
	return v.State.Upstream == rec.Primary && !v.State.Fenced() && v.PrimaryLiveness == report.Alive && rec.SwitchoverTo == "" &&
		v.Server.Phase != report.Stopped
}

// lacksWAL is for a standby that needs WAL which the primary no longer has. It has no step for one that must first follow.
func (v View) lacksWAL(why string) (Step, bool) {
	if !v.Spec.Backup.Enabled || v.FetchFailed {
		return v.rebuild(action.Clone, why), true
	}
	return do(action.FetchWAL, "%s", why), v.FollowsPrimary()
}
