package decide

import (
	"slices"
	"time"

	"pgkeel/agent/internal/model/report"
)

// Routes say where a node's poolers send clients. They follow the node's record, whose epoch
// never falls.
type Routes struct {
	// Primary takes the writes. It is empty until the node has looked for the newest record.
	Primary string
	// Replicas are the standbys and read replicas that are fit for reads.
	Replicas []string
	// Leaving are the read replicas that get no new sessions, and may keep theirs for a moment.
	Leaving []string
	// Alive are the servers that are up, so that transactions on them can be left to finish.
	Alive []string
	// Hold makes clients wait in the pooler while the roles change.
	Hold bool
	// Unhealthy is set when the node should give up the floating address.
	Unhealthy bool
	// Withdrawn is set when it should do so even if it hears no other node claim the address.
	Withdrawn bool
	// ReadsRemain is set when it is Unhealthy, but so is every node that it hears, and a standby is left to read from.
	ReadsRemain bool
	// Closed is set once a load balancer has had the time to give this drained node up. No address takes its clients away, so its poolers must.
	Closed bool
}

// Equal reports whether the poolers have nothing to change.
func (r Routes) Equal(other Routes) bool {
	return r.Primary == other.Primary && r.Hold == other.Hold && r.Unhealthy == other.Unhealthy && r.Withdrawn == other.Withdrawn &&
		r.ReadsRemain == other.ReadsRemain && r.Closed == other.Closed && slices.Equal(r.Replicas, other.Replicas) && slices.Equal(r.Alive, other.Alive) &&
		slices.Equal(r.Leaving, other.Leaving)
}

// unhealthyAfter outlasts a failover, so that the address does not move on top of one.
const unhealthyAfter = time.Second

// BalancerDelay outlasts the health checks that a load balancer needs to see fail. modules/aws keeps connections for longer than this and DrainLimit.
const BalancerDelay = 15 * time.Second

type routeWatch struct {
	primary     string
	fitForReads []string

	began, holdSince, lostSince, unhealthySince, drainedSince time.Time
	leavingSince                                              map[string]time.Time
}

func (w *routeWatch) update(now time.Time, v View) Routes {
	if w.began.IsZero() {
		w.began, w.leavingSince = now, map[string]time.Time{}
	}
	// A new spec restarts every agent. One that has just begun ends no session for want of an answer.
	starting := now.Sub(w.began) < v.Spec.Timing().Request()
	// A disk that takes no more writes must not keep the clients on the old primary.
	v.State.Record = v.newest(v.State.Incarnation)
	rec := v.record()
	primary, known := v.primary()
	_, answers := v.ReportOf(rec.Primary)
	// Clients are sent to a new primary once it takes them, unless they are held, or its agent cannot be asked.
	ready := known && primary.Server.Writable() && primary.State.Admit
	settled := ready && primary.State.Record.SwitchoverTo == "" || !answers && v.PrimaryLiveness == report.Alive
	// The clients need not wait while the primary gets ready for a switchover.
	switching := rec.SwitchoverTo != "" && (!ready || primary.State.Record.SwitchoverTo != "")
	holding := switching || v.failingOver() || !w.holdSince.IsZero() && !settled
	w.holdSince = since(w.holdSince, holding, now)
	hold := holding && now.Sub(w.holdSince) < SwitchoverLimit
	// A primary that has just left the topology has no address any more.
	if _, listed := v.Spec.Nodes[rec.Primary]; listed && v.Informed && (answers || !starting) && (ready || hold || !answers || w.primary == "") {
		w.primary = rec.Primary
	}
	// Reads go on through the last known standbys while there is no primary to judge them.
	if ready {
		w.fitForReads = primary.FitForReads
	}

	routes := Routes{Primary: w.primary, Hold: hold}
	w.routeReads(now, v, starting, &routes)

	lost := v.PrimaryLiveness == report.Lost || rec.Primary == v.Name && v.Server.Writable() && v.cutOff()
	w.lostSince = since(w.lostSince, lost, now)
	planned := hold && rec.SwitchoverTo != ""
	routes.Unhealthy = w.primary == "" || v.Drained(v.Name) || v.losesPackets() || lost && !planned && now.Sub(w.lostSince) > unhealthyAfter
	w.unhealthySince = since(w.unhealthySince, routes.Unhealthy, now)
	routes.Withdrawn = routes.Unhealthy && now.Sub(w.unhealthySince) > v.Spec.Timing().Grace() && v.anotherMayRouteWell()
	drained := v.Drained(v.Name)
	routes.ReadsRemain = routes.Unhealthy && !drained && !v.anotherMayRouteWell() && len(routes.Replicas) > 0
	w.drainedSince = since(w.drainedSince, drained, now)
	routes.Closed = drained && !v.Spec.Endpoint.Floating && now.Sub(w.drainedSince) > BalancerDelay
	return routes
}

func (w *routeWatch) routeReads(now time.Time, v View, starting bool, routes *Routes) {
	for _, name := range v.Spec.Copies() {
		node, answers := v.ReportOf(name)
		fit := name != w.primary && slices.Contains(w.fitForReads, name)
		if v.Spec.IsReplica(name) {
			w.leavingSince[name] = since(w.leavingSince[name], node.Leaving, now)
		}
		if up := node.Server.Phase == report.Running || !answers && starting && fit; !up {
			continue
		}
		routes.Alive = append(routes.Alive, name)
		switch {
		case fit && !node.Leaving:
			routes.Replicas = append(routes.Replicas, name)
		case fit && now.Sub(w.leavingSince[name]) < DrainLimit:
			routes.Leaving = append(routes.Leaving, name)
		}
	}
}

// failingOver is false on a node that alone has lost the primary, since its clients may still get through.
func (v View) failingOver() bool {
	primary, _ := v.primary()
	return v.PrimaryLiveness == report.Lost && len(v.record().Sync) > 0 && v.WitnessAnswers && !v.Paused() && (primary.Crashed || !v.anyoneSeesPrimary())
}

// anotherMayRouteWell is false only if this node hears others, and none is better off. One of them then serves the reads.
func (v View) anotherMayRouteWell() bool {
	others := without(v.Spec.CoreNodes(), v.Name)
	return !slices.ContainsFunc(others, v.answers) || slices.ContainsFunc(others, func(name string) bool { return v.Peers[name].RoutesWell })
}

// since returns when a condition began to hold without a break, or zero.
func since(began time.Time, holds bool, now time.Time) time.Time {
	switch {
	case !holds:
		return time.Time{}
	case began.IsZero():
		return now
	default:
		return began
	}
}
