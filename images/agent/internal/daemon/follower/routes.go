package follower

import (
	"slices"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/decide/follow"
	"pgkeel/agent/internal/model/report"
)

// routeWatch leads every endpoint to a node that is fit for reads. PostgreSQL itself refuses the writes.
type routeWatch struct {
	// lead stands in for the primary, for as long as it is fit.
	lead                     string
	lastHealthy, lastWorking time.Time
}

func (w *routeWatch) update(now time.Time, v follow.View) decide.Routes {
	routes := decide.Routes{Replicas: v.Readers()}
	if !v.Informed || !v.Statuses[v.Name].Following.Joined {
		return decide.Routes{Unhealthy: true}
	}
	if len(routes.Replicas) > 0 && !slices.Contains(routes.Replicas, w.lead) {
		w.lead = routes.Replicas[0]
	} else if w.lead == "" {
		w.lead = v.Spec.DataNodes()[0]
	}
	var anotherRoutesWell bool
	for _, name := range v.Spec.Names() {
		node := v.Statuses[name]
		if anotherRoutesWell = anotherRoutesWell || name != v.Name && node.RoutesWell; node.Server.Phase == report.Running {
			routes.Alive = append(routes.Alive, name)
		}
	}

	drained := v.Drained(v.Name)
	if routes.Primary, routes.Unhealthy = w.lead, drained || len(routes.Replicas) == 0; !routes.Unhealthy {
		w.lastHealthy = now
	}
	if !drained {
		w.lastWorking = now
	}
	// The last node that runs goes on serving, so one that hears no other keeps its claim while it has a copy of its own.
	routes.Withdrawn = routes.Unhealthy && now.Sub(w.lastHealthy) > v.Spec.Timing().Grace() && (anotherRoutesWell || len(v.Statuses) == 1)
	routes.Closed = drained && !v.Spec.Endpoint.Floating && now.Sub(w.lastWorking) > decide.BalancerDelay
	return routes
}
