package decide

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"pgkeel/agent/internal/model/record"
)

// ErrNoWitness also comes in the moment between a change of the record and its adoption.
var ErrNoWitness = errors.New("the witness does not answer with the current record, so nothing can be recorded")

// Pause returns the step that holds automatic failover, or lets it go on.
func Pause(v View, paused bool) (Step, error) {
	if !v.upToDate() {
		return Step{}, ErrNoWitness
	}
	next := v.record().Next()
	next.Paused = paused
	if paused {
		return v.commit(next, v.State, "pausing failover, as asked"), nil
	}
	return v.commit(next, v.State, "resuming failover, as asked"), nil
}

// Switchover returns the step that asks for a switchover. With no target, it picks one.
func Switchover(v View, target string) (Step, error) {
	rec := v.record()
	primary, ok := v.primary()
	switch {
	case !v.upToDate():
		return Step{}, ErrNoWitness
	case rec.SwitchoverTo != "":
		return Step{}, fmt.Errorf("a %s is under way", rec.DescribeSwitchover())
	case !ok || !primary.Server.Writable() || primary.Crashed:
		return Step{}, fmt.Errorf("the primary, %s, is not serving", rec.Primary)
	}
	if target == "" {
		target = slices.MinFunc(without(v.Spec.DataNodes(), rec.Primary), func(a, b string) int {
			return cmp.Or(falseFirst(v.unfit(a) != nil, v.unfit(b) != nil), v.preference(a, b))
		})
	}
	if err := v.unfit(target); err != nil {
		return Step{}, err
	}
	for _, name := range rec.Sync {
		if _, ok := v.ReportOf(name); !ok {
			return Step{}, fmt.Errorf("%s is in the sync set and does not answer: try again once it has been dropped", name)
		}
	}
	next := rec.Next()
	next.SwitchoverTo, next.Abandoned = target, ""
	return v.commit(next, v.State, "starting a switchover to %s", target), nil
}

func (v View) unfit(target string) error {
	primary, _ := v.primary()
	node, answers := v.ReportOf(target)
	switch {
	case target == v.record().Primary:
		return fmt.Errorf("%s is the primary already", target)
	case v.Spec.IsReplica(target):
		return fmt.Errorf("%s is a read replica, which is never promoted: choose from %s", target, list(without(v.Spec.DataNodes(), v.record().Primary)))
	case !slices.Contains(v.Spec.DataNodes(), target):
		return fmt.Errorf("%q is no data node: choose from %s", target, list(v.Spec.DataNodes()))
	case !answers:
		return fmt.Errorf("%s does not answer", target)
	case node.Draining || v.record().Token == target:
		return fmt.Errorf("%s is about to stop", target)
	case node.Server.Streaming && !slices.Contains(primary.FitForReads, target):
		return fmt.Errorf("%s is more than %s behind in replay", target, readLag)
	case !node.Server.Streaming || !v.record().Member(target):
		return fmt.Errorf("%s is not a synchronous standby", target)
	default:
		return nil
	}
}

// forcedLeap puts a record that no witness has checked ahead of any that lost nodes may bring back.
const forcedLeap = 1 << 32

// Force returns the step that makes this node primary whatever is lost by it. It is the one step
// that can break the invariant, and the one that needs no witness.
func Force(v View) (Step, error) {
	rec := v.record()
	switch {
	case v.Name == v.Spec.Witness():
		return Step{}, errors.New("the witness holds no data: run this on the standby that is to take over")
	case v.isReplica():
		return Step{}, errors.New("a read replica is never promoted: run this on the data node that is to take over")
	case v.Server.SystemID == "" || rec.Exists() && !v.HasCompleteCopy():
		return Step{}, errors.New("this node has no complete copy of the data")
	case rec.Primary == v.Name && v.Server.Writable() && v.State.Admit:
		return Step{}, errors.New("this node is the primary already")
	}
	if primary, ok := v.primary(); ok && primary.Server.Writable() && primary.State.Admit && !primary.Crashed {
		return Step{}, fmt.Errorf("%s is serving as primary: use `pgkeel switchover`, which loses nothing", rec.Primary)
	}

	next, state := rec.Promoting(v.Name, record.Force), v.promotedState(nil)
	next.SystemID, next.Incarnation = v.Server.SystemID, v.State.Incarnation
	if v.upToDate() {
		return v.commit(next, state, "taking over by force, as asked"), nil
	}
	next.Version += forcedLeap
	state.Record = next
	return store(state, "taking over by force and without the witness, as asked"), nil
}
