package decide

import (
	"slices"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/wal"
)

// reconcileSyncSet moves the record's set, and the standbys that the primary requires, toward the
// standbys that keep up. The set grows before the requirement does, and shrinks after it.
func (v View) reconcileSyncSet() Step {
	set, required := v.record().Sync, v.State.Required
	staying := slices.DeleteFunc(union(set, required), func(name string) bool { return !v.present(name) })
	want := slices.DeleteFunc(union(staying, v.SyncCandidates), v.leaving)

	switch {
	case len(want) == 0:
		return v.withoutStandby()
	case len(set) > 0 && !subset(want, set):
		return v.loosen(union(set, want), want, "adding %s to the sync set", list(without(want, set...)))
	case len(required) > 0 && !subset(want, required):
		return v.loosen(set, want, "letting %s acknowledge commits", list(without(want, required...)))
	case !slices.Equal(want, required):
		return v.tighten(want, "requiring %s for commits", list(want))
	case !slices.Equal(want, set):
		return v.recordRequired()
	default:
		return Step{}
	}
}

func (v View) withoutStandby() Step {
	alone := len(v.State.Required) == 0
	switch {
	case v.Spec.Strict() && alone:
		return v.tighten([]string{report.Nobody}, "no standby is left, and durability is strict: blocking commits")
	case v.Spec.Strict():
		return stuck("commits are blocked until a standby returns, because durability is strict")
	case alone && len(v.record().Sync) == 0:
		return Step{}
	case !v.Committing:
		// If this node is what fails, the standby must stay a member to take over.
		return wait("no standby keeps up, but this node's own disk has not taken a commit lately either")
	case v.Links[v.Spec.Witness()] >= Shaky && slices.ContainsFunc(v.record().Sync, func(name string) bool { return v.Links[name] >= Shaky }):
		return wait("no standby keeps up, but this node loses packets to the witness too")
	default:
		return v.loosen(nil, nil, "no standby keeps up: going on with one copy")
	}
}

// loosen lets commits through that would have waited, so it follows this primary's own commit of
// the record, even of an unchanged set. That proves that no promotion has happened, and voids any
// earlier write of the set that is still on its way to the witness.
func (v View) loosen(set, required []string, why string, args ...any) Step {
	next, state := v.record().Next(), v.State
	next.Sync, state.Required = set, required
	return v.commit(next, state, why, args...)
}

// tighten only makes commits wait for more, which is safe at any time.
func (v View) tighten(required []string, why string, args ...any) Step {
	state := v.State
	state.Required = required
	return store(state, why, args...)
}

// recordRequired makes the required standbys the set, once one of them provably holds every commit
// that was acknowledged without them.
func (v View) recordRequired() Step {
	required := v.State.Required
	for _, name := range required {
		if !v.record().Member(name) && !v.Server.Senders[name].Streaming {
			return wait("waiting for %s to stream", name)
		}
	}
	if v.Busy == action.Barrier {
		return wait("waiting for a checkpoint")
	}
	if v.BarrierLSN == 0 {
		return do(action.Barrier, "noting from where on commits wait for %s", list(required))
	}
	if !v.flushedByAny(required, v.BarrierLSN) {
		return wait("waiting for %s to flush past %s", list(required), v.BarrierLSN)
	}
	next := v.record().Next()
	next.Sync = required
	return v.commit(next, v.State, "recording %s as the sync set", list(required))
}

func (v View) flushedByAny(names []string, lsn wal.LSN) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		sender := v.Server.Senders[name]
		return sender.Streaming && sender.Flushed >= lsn
	})
}
