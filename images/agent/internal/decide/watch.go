package decide

import (
	"slices"
	"time"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/model/wal"
)

const (
	// DrainLimit is how long a switchover holds clients for a transaction that does not end.
	DrainLimit = 5 * time.Second
	// SwitchoverLimit is how long a switchover holds clients in all.
	SwitchoverLimit = time.Minute
	// backoff keeps a long transaction from having the clients held again and again.
	backoff = time.Minute
	// futileStarts is how often a standby may die before it answers until its data is blamed.
	futileStarts = 4
	// bootGrace, in grace periods, lets a primary that boots with the others keep its role.
	bootGrace = 3
)

// Observation is what an agent has gathered. The peers' reports are older than the rest.
type Observation struct {
	Now    time.Time
	State  report.State
	Server report.Server
	// Peers has the last report of each node that ever answered.
	Peers map[string]Heard[report.Report]
	// Witness is the last read of the witness's row.
	Witness Heard[record.Record]
	// PrimaryAnswered is when a node's PostgreSQL last committed while its agent was down.
	PrimaryAnswered map[string]time.Time
	Probes          Probes
	Links           map[string]Link
	Informed        bool
	Busy            action.Name
	Seeding         string
	PoolerIdle      bool
	Digest          string
	Draining        bool
	Repair          action.Name
}

// Heard is a value and the time at which it arrived.
type Heard[T any] struct {
	Value T
	At    time.Time
}

// Watch runs one agent's timers. It is lost when the agent restarts, which costs only time.
type Watch struct {
	spec spec.Spec
	name string

	epoch       uint64
	epochSince  time.Time
	primarySeen time.Time

	// starts counts those since the server last answered, and cloned is set if a clone came between.
	starts int
	cloned bool
	// fetchFailed lasts until the next clone, or until the server streams.
	fetchFailed bool

	wasWritable     bool
	crashedAt       time.Time
	switchoverSince time.Time
	switchoverSeen  time.Time

	silence  silenceWatch
	fitness  fitnessWatch
	evidence evidenceWatch
	replica  replicaWatch

	standbys   *standbyWatch
	admitLSN   wal.LSN
	barrier    wal.LSN
	barrierFor []string

	routes routeWatch
}

// NewWatch returns the watch of the node with that name. No two watches may have the same id.
func NewWatch(cluster spec.Spec, name, id string) *Watch {
	return &Watch{
		spec: cluster, name: name,
		silence: silenceWatch{heard: map[string]Heard[string]{}}, evidence: evidenceWatch{id: id, nonce: id, heard: map[string]string{}},
	}
}

// Taking tells the watch of a step that is about to be carried out.
func (w *Watch) Taking(step Step) {
	if step.Store != nil && !slices.Equal(step.Store.Required, w.barrierFor) {
		w.barrier, w.barrierFor = 0, nil
	}
	w.evidence.taking(step.Do)
	switch step.Do {
	case action.Barrier:
		w.barrier, w.barrierFor = 0, w.standbys.required
	case action.Start:
		w.starts++
	case action.Clone, action.Reinitialize:
		w.cloned, w.fetchFailed = true, false
	case action.Stop, action.Halt:
		w.wasWritable = false
	default:
	}
}

// BarrierSet takes the result of a Barrier. It is void if the requirement has changed since it began.
func (w *Watch) BarrierSet(lsn wal.LSN) {
	if w.barrierFor != nil {
		w.barrier = lsn
	}
}

// Inspected takes the result of an InspectWAL.
func (w *Watch) Inspected(extent wal.Extent) { w.evidence.inspected(extent) }

// FetchFailed takes the result of a FetchWAL that has failed.
func (w *Watch) FetchFailed() { w.fetchFailed = true }

// View runs the timers up to the observation.
func (w *Watch) View(o Observation) View {
	w.silence.update(o, w.spec)
	v := View{
		Spec: w.spec, Name: w.name, Informed: o.Informed, Busy: o.Busy, Links: o.Links, Detection: w.silence.detection,
		Report:         report.Report{State: o.State, Server: o.Server, Seeding: o.Seeding, PoolerIdle: o.PoolerIdle, Digest: o.Digest, Draining: o.Draining, Repair: o.Repair},
		Peers:          map[string]report.Report{},
		WitnessRecord:  o.Witness.Value,
		WitnessAnswers: w.silence.recent(o.Witness.At),
	}
	for name, heard := range o.Peers {
		if w.silence.recent(heard.At) {
			v.Peers[name] = heard.Value
		}
	}
	// A witness that only reads would lure the standbys into a fence that nobody could lift.
	v.WitnessAnswers = v.WitnessAnswers && v.Peers[w.spec.Witness()].StalledAt == ""
	if o.Server.Phase == report.Running {
		w.starts, w.cloned = 0, false
	}
	v.Unrecoverable = o.Server.Phase == report.Stopped && w.starts >= futileStarts && !w.cloned
	w.fetchFailed = w.fetchFailed && !o.Server.Streaming
	v.FetchFailed = w.fetchFailed
	v.Stopping = o.Busy == action.Stop
	isPrimary := v.record().Primary == w.name
	w.fitness.update(o, &v)
	v.Crashed = w.crashed(o, v.StalledAt != "") && isPrimary
	w.timeSwitchover(o.Now, &v)
	w.evidence.update(o, &v)
	w.replica.update(o.Now, &v)
	v.PrimaryLiveness = w.primaryLiveness(o, v)
	v.Suspect = v.PrimaryLiveness == report.Alive && w.silence.left(w.primarySeen) < w.spec.Timing().Poll

	if isPrimary && o.Server.Writable() {
		w.watchStandbys(o, &v)
	} else {
		w.standbys, w.admitLSN, w.barrier, w.barrierFor = nil, 0, 0, nil
	}
	v.Routes = w.routes.update(o.Now, v)
	v.RoutesWell = !v.Routes.Unhealthy
	return v
}

// crashed holds for the grace period, and then the primary tries a restart.
func (w *Watch) crashed(o Observation, stalled bool) bool {
	gone := o.Server.Phase == report.Stopped || o.Server.Exited
	switch {
	case stalled:
		w.crashedAt = o.Now
		return true
	case o.Server.Writable():
		w.wasWritable = o.Busy != action.Stop && o.Busy != action.Halt
	case gone && w.wasWritable:
		w.wasWritable, w.crashedAt = false, o.Now
	}
	return gone && o.Now.Sub(w.crashedAt) < w.spec.Timing().Grace()
}

func (w *Watch) primaryLiveness(o Observation, v View) report.Liveness {
	rec := v.record()
	if w.epochSince.IsZero() || rec.Epoch != w.epoch {
		w.epoch, w.epochSince, w.primarySeen = rec.Epoch, o.Now, time.Time{}
	}
	primary, ok := v.primary()
	heard := o.Peers[rec.Primary].At
	if rec.Primary == w.name {
		heard = o.Now
	}
	if ok && (primary.Server.Writable() || rec.Restarting() && !v.SwitchoverOverdue) && heard.After(w.primarySeen) {
		w.primarySeen = heard
	}
	if answered := o.PrimaryAnswered[rec.Primary]; answered.After(w.primarySeen) {
		w.primarySeen = answered
	}

	switch {
	case ok && primary.Crashed, v.primaryLosesPackets():
		return report.Lost
	case w.silence.recent(w.primarySeen):
		return report.Alive
	case w.primarySeen.IsZero() && o.Now.Sub(w.epochSince) < bootGrace*w.spec.Timing().Grace():
		return report.Unknown
	default:
		return report.Lost
	}
}

func (w *Watch) timeSwitchover(now time.Time, v *View) {
	if v.record().SwitchoverTo == "" {
		w.switchoverSince = time.Time{}
		v.InBackoff = v.record().Abandoned != "" && now.Sub(w.switchoverSeen) < backoff
		return
	}
	w.switchoverSeen = now
	if w.switchoverSince.IsZero() {
		w.switchoverSince = now
	}
	v.DrainOverdue = now.Sub(w.switchoverSince) > DrainLimit
	v.SwitchoverOverdue = now.Sub(w.switchoverSince) > SwitchoverLimit
}

func (w *Watch) watchStandbys(o Observation, v *View) {
	if w.standbys == nil {
		w.standbys = newStandbyWatch(o.Now, o.Peers, *v)
	}
	w.standbys.update(o.Now, o.Peers, &w.silence, v)

	if v.State.Admit {
		w.admitLSN = 0
	} else if w.admitLSN == 0 {
		w.admitLSN = v.Server.Flushed
	}
	v.AdmitLSN, v.BarrierLSN = w.admitLSN, w.barrier
}
