package daemon

import (
	"maps"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/observe/status"
)

// ownStatus adds the problems as they are now, since the loop may be what hangs.
func (a *agent) ownStatus() (own report.NodeStatus, fresh bool) {
	latest := a.views.Latest()
	if latest == nil {
		return own, false
	}
	own = latest.Statuses[a.config.Self]
	own.Faults, own.Pending, own.Warnings = a.problems.List()
	own.Alerts, own.Pools, own.Progress = a.problems.Alerts(), a.pools.InUse(), a.data.Progress()
	if !a.config.Following {
		own.Slots, own.Direct = a.slots.Slots(), int(a.direct.Load())
		own.Imports = a.importer.Imports()
		own.BackupStatus, own.Following = a.jobs.BackupStatus(), a.followed
	}
	return own, time.Since(latest.At) < a.config.Timing().Grace()
}

// cluster returns the loop's last view, with this node's status as it is now. The view is not
// Informed until the agent has asked the other nodes.
func (a *agent) cluster() (decide.View, report.NodeStatuses) {
	latest := a.views.Latest()
	if latest == nil {
		return decide.View{}, nil
	}
	own, fresh := a.ownStatus()
	if !fresh {
		own.Why, own.Stuck = "the agent's loop hangs, so what it says is out of date", true
	}
	statuses := maps.Clone(latest.Statuses)
	statuses[a.config.Self] = own
	return latest.View, statuses
}

func (a *agent) status() status.Report { return status.Summarize(a.cluster()) }

// freshStatus has none from an agent that has yet to hear the others, or whose loop hangs.
func (a *agent) freshStatus() (status.Report, bool) {
	if _, fresh := a.ownStatus(); !fresh || !a.views.Latest().View.Informed {
		return status.Report{}, false
	}
	return a.status(), true
}
