// Package simulation runs the real rules of package decide on a model of a cluster, through faults
// that follow from a seed. docs/simulation.md says what the model has and what it lacks.
package simulation

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sort"
	"time"

	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
)

// world is one cluster, its clock and its dice. Nothing in it runs concurrently.
type world struct {
	*rand.Rand
	spec   spec.Spec
	timing spec.Timing
	now    time.Duration
	// agenda has the next event last.
	agenda []event
	trace  io.Writer
	serial int

	hosts   []*host
	data    []*host
	witness *host
	// replica is nil in most seeds.
	replica *host

	weather
	ledger
}

type host struct {
	name  string
	index int
	disk  disk
	off   bool
	// agent and server are nil while they do not run.
	agent  *agent
	server *server
	// config is PostgreSQL's configuration file, as the state that it was rendered from.
	config report.State
	// outdated and lowers last until the server next starts.
	outdated, lowers bool
	// tidying is set while the unit of a server that has crashed is still up.
	tidying bool

	// Each of these faults lasts until that time.
	frozen, replayStalled, streamStalled time.Duration
	checkpointerStalled, sendersStalled  time.Duration
	writesDelayed, repliesDelayed        time.Duration
	diskHung, packetsLost                time.Duration
	// Until reportStuck, peers get stuckReport for a new one, as from an agent whose clock stands still.
	reportStuck time.Duration
	stuckReport *report.Report
	// loss is the share of the packets that are lost, from lossBegan on.
	loss      float64
	lossBegan time.Duration
	// snapshots are earlier states of the disk.
	snapshots []disk
	cutTo     [5]time.Duration
}

type disk struct {
	state report.State
	data  *database
	// wiped is set until the disk holds a copy again.
	wiped bool
	// hurt is set from when the disk loses WAL until it has made up for that.
	hurt bool
}

// process owns events. They wait while its host is frozen, and are void once it has ended.
type process struct {
	host  *host
	ended bool
}

type event struct {
	at    time.Duration
	owner *process
	run   func()
}

// newWorld lets consecutive seeds take turns at two and three data nodes, both durabilities, and two profiles.
// A third have a read replica.
func newWorld(seed uint64, trace io.Writer) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), trace: trace}
	w.spec = spec.Spec{
		Durability: []string{"sync", "strict"}[seed/2%2],
		Backup:     spec.Backup{Enabled: seed/4%2 == 0},
		Failover:   spec.Failover{Profile: "default"},
		Nodes:      map[string]spec.Node{"witness": {Kind: "witness"}},
	}
	// Its many polls make such a seed five times as dear.
	if seed/8%8 == 7 {
		w.spec.Failover.Profile = "instant"
	}
	for _, name := range []string{"pg1", "pg2", "pg3"}[:2+seed%2] {
		w.spec.Nodes[name] = spec.Node{Kind: "data"}
	}
	if seed/64%3 == 2 {
		w.spec.Nodes["replica"] = spec.Node{Kind: "replica"}
	}
	for index, name := range w.spec.Names() {
		w.hosts = append(w.hosts, &host{name: name, index: index, off: true})
	}
	w.timing, w.data, w.witness, w.replica = w.spec.Timing(), w.hosts[:2+seed%2], w.host("witness"), w.host("replica")
	w.log(nil, "%d data nodes, %d read replicas, %s durability, the %s profile", len(w.data), len(w.spec.Replicas()), w.spec.Durability, w.spec.Failover.Profile)
	return w
}

func (w *world) host(name string) *host {
	for _, h := range w.hosts {
		if h.name == name {
			return h
		}
	}
	return nil
}

// after schedules an event. One without an owner happens whatever befalls the hosts.
func (w *world) after(delay time.Duration, owner *process, run func()) {
	at := w.now + delay
	place := sort.Search(len(w.agenda), func(i int) bool { return w.agenda[i].at <= at })
	w.agenda = slices.Insert(w.agenda, place, event{at, owner, run})
}

// await runs then once the condition holds.
func (w *world) await(owner *process, holds func() bool, then func()) {
	if holds() {
		then()
		return
	}
	w.after(w.upTo(w.timing.Poll), owner, func() { w.await(owner, holds, then) })
}

// runUntil checks the promises after every event, and reports whether the goal was reached in time.
func (w *world) runUntil(limit time.Duration, goal func() bool) bool {
	for deadline := w.now + limit; w.broken == nil && w.now < deadline; {
		if goal() {
			return true
		}
		next := w.agenda[len(w.agenda)-1]
		w.agenda, w.now = w.agenda[:len(w.agenda)-1], next.at
		switch owner := next.owner; {
		case owner != nil && owner.ended:
		case owner != nil && owner.host.frozen > w.now:
			w.after(w.remaining(owner.host.frozen)+w.upTo(w.timing.Poll), owner, next.run)
		default:
			next.run()
			w.check()
		}
	}
	return false
}

// passes reports whether a packet gets through now.
func (w *world) passes(from, to *host) bool {
	return !from.off && !to.off && from.cutTo[to.index] <= w.now && !w.drops(from) && !w.drops(to)
}

func (w *world) drops(h *host) bool { return h.packetsLost > w.now && w.chance(h.loss) }

// talks reports whether both hosts are awake and hear each other.
func (w *world) talks(a, b *host) bool {
	return w.passes(a, b) && w.passes(b, a) && max(a.frozen, b.frozen) <= w.now
}

func (w *world) clock() time.Time { return time.Unix(1e9, 0).Add(w.now) }

// remaining is how long a fault has yet to last.
func (w *world) remaining(until time.Duration) time.Duration { return max(until-w.now, 0) }

func (w *world) chance(p float64) bool { return w.Float64() < p }

func (w *world) upTo(limit time.Duration) time.Duration {
	return 1 + time.Duration(w.Int64N(int64(limit)))
}

func pick[T any](w *world, from []T) T { return from[w.IntN(len(from))] }

func (w *world) unique() int {
	w.serial++
	return w.serial
}

func (w *world) log(h *host, format string, args ...any) {
	if w.trace == nil {
		return
	}
	name := ""
	if h != nil {
		name = h.name
	}
	fmt.Fprintf(w.trace, "%8.3f %-8s%s\n", w.now.Seconds(), name, fmt.Sprintf(format, args...))
}
