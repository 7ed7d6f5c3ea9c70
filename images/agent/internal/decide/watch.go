package decide

import (
	"slices"
	"time"

	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/model/wal"
)

const (
	// DrainLimit is how long a switchover holds clients for a transaction that does not end.
	DrainLimit = 5 * time.Second
	// HandoverLimit is how long a switchover holds clients in all.
	HandoverLimit = time.Minute
	// deterrence keeps a long transaction from having the clients held again and again.
	deterrence = time.Minute
	// futileStarts is how often a standby may die before it answers until its data is blamed.
	futileStarts = 4
	// bootGrace, in detection times, lets a primary that boots with the others keep its role.
	bootGrace = 3
)

// Observation is what an agent has gathered. The peers' reports are older than the rest.
type Observation struct {
	Now    time.Time
	State  State
	Server Server
	// Peers has the last report of each node that ever answered.
	Peers map[string]Heard[Report]
	// Witness is the last read of the witness's row.
	Witness Heard[record.Record]
	// PrimaryAnswered is when a node's PostgreSQL last answered as a primary while its agent did not.
	PrimaryAnswered map[string]time.Time
	Informed        bool
	Busy            Action
	Seeding         string
	Quiet           bool
	Digest          string
	Draining        bool
	Repair          Action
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

	wasWritable   bool
	crashedAt     time.Time
	handoverSince time.Time
	handoverSeen  time.Time

	standbys *standbyWatch
	gate     wal.LSN
	mark     wal.LSN
	markedBy []string

	routes routeWatch
}

// NewWatch returns the watch of the node with that name.
func NewWatch(cluster spec.Spec, name string) *Watch {
	return &Watch{spec: cluster, name: name}
}

// Taking tells the watch of a step that is about to be carried out.
func (w *Watch) Taking(step Step) {
	if step.Store != nil && !slices.Equal(step.Store.Required, w.markedBy) {
		w.mark, w.markedBy = 0, nil
	}
	switch step.Do {
	case Mark:
		w.mark, w.markedBy = 0, w.standbys.required
	case Start:
		w.starts++
	case Clone:
		w.cloned = true
	case Stop, Halt:
		w.wasWritable = false
	default:
	}
}

// Marked takes the result of a Mark. It is void if the requirement has changed since it began.
func (w *Watch) Marked(lsn wal.LSN) {
	if w.markedBy != nil {
		w.mark = lsn
	}
}

// View runs the timers up to the observation.
func (w *Watch) View(o Observation) View {
	detection := w.spec.Timing().Detection
	v := View{
		Spec: w.spec, Name: w.name, Informed: o.Informed, Busy: o.Busy,
		Report:         Report{State: o.State, Server: o.Server, Seeding: o.Seeding, Quiet: o.Quiet, Digest: o.Digest, Draining: o.Draining, Repair: o.Repair},
		Peers:          map[string]Report{},
		Witnessed:      o.Witness.Value,
		WitnessAnswers: o.Now.Sub(o.Witness.At) < detection,
	}
	for name, heard := range o.Peers {
		if o.Now.Sub(heard.At) < detection {
			v.Peers[name] = heard.Value
		}
	}
	if o.Server.Phase == Running {
		w.starts, w.cloned = 0, false
	}
	v.Unrecoverable = o.Server.Phase == Stopped && w.starts >= futileStarts && !w.cloned
	leading := v.record().Primary == w.name
	v.Crashed = w.crashed(o, leading)
	w.timeHandover(o.Now, &v)
	v.Sight = w.sight(o, v)
	v.Suspect = v.Sight == Seen && o.Now.Sub(w.primarySeen) > detection-2*w.spec.Timing().Poll

	if leading && o.Server.Writable() {
		w.watchStandbys(o, &v)
	} else {
		w.standbys, w.gate, w.mark, w.markedBy = nil, 0, 0, nil
	}
	v.Routes = w.routes.update(o.Now, v)
	return v
}

// crashed holds for the detection time, and then the primary tries a restart.
func (w *Watch) crashed(o Observation, leading bool) bool {
	switch {
	case o.Server.Writable():
		w.wasWritable = o.Busy != Stop && o.Busy != Halt
	case o.Server.Phase == Stopped && w.wasWritable:
		w.wasWritable, w.crashedAt = false, o.Now
	}
	return leading && o.Server.Phase == Stopped && o.Now.Sub(w.crashedAt) < w.spec.Timing().Detection
}

func (w *Watch) sight(o Observation, v View) Sight {
	rec, detection := v.record(), w.spec.Timing().Detection
	if w.epochSince.IsZero() || rec.Epoch != w.epoch {
		w.epoch, w.epochSince, w.primarySeen = rec.Epoch, o.Now, time.Time{}
	}
	primary, ok := v.primary()
	heard := o.Peers[rec.Primary].At
	if rec.Primary == w.name {
		heard = o.Now
	}
	if ok && (primary.Server.Writable() || rec.Restarting() && !v.HandoverOverdue) && heard.After(w.primarySeen) {
		w.primarySeen = heard
	}
	if answered := o.PrimaryAnswered[rec.Primary]; answered.After(w.primarySeen) {
		w.primarySeen = answered
	}

	switch {
	case ok && primary.Crashed:
		return Lost
	case o.Now.Sub(w.primarySeen) < detection:
		return Seen
	case w.primarySeen.IsZero() && o.Now.Sub(w.epochSince) < bootGrace*detection:
		return Unsure
	default:
		return Lost
	}
}

func (w *Watch) timeHandover(now time.Time, v *View) {
	if v.record().Handover == "" {
		w.handoverSince = time.Time{}
		v.Deterred = v.record().Abandoned != "" && now.Sub(w.handoverSeen) < deterrence
		return
	}
	w.handoverSeen = now
	if w.handoverSince.IsZero() {
		w.handoverSince = now
	}
	v.DrainOverdue = now.Sub(w.handoverSince) > DrainLimit
	v.HandoverOverdue = now.Sub(w.handoverSince) > HandoverLimit
}

func (w *Watch) watchStandbys(o Observation, v *View) {
	if w.standbys == nil {
		w.standbys = newStandbyWatch(o.Now, *v)
	}
	w.standbys.update(o.Now, o.Peers, v)

	if v.State.Admit {
		w.gate = 0
	} else if w.gate == 0 {
		w.gate = v.Server.Flushed
	}
	v.Gate, v.Mark = w.gate, w.mark
}
