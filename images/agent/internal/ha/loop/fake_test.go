package loop

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/ha/peer"
	"pgkeel/agent/internal/host/pace"
	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/model/wal"
	"pgkeel/agent/internal/observe/problems"
)

// node stands in for all of a loop's Parts, and lists the calls that change anything.
type node struct {
	t    *testing.T
	loop *Loop

	mu     sync.Mutex
	calls  []string
	errs   map[string]error
	slow   map[string]time.Duration
	beats  int
	server report.Server
	// saved is on disk, and rendered is in the configuration files.
	saved, rendered report.State
	peers           map[string]report.Report
	row             record.Record
	// rewindUntouched makes a rewind that fails do so before it has begun.
	rewindUntouched bool
}

var firstRecord = record.Record{SystemID: "7", Incarnation: "first", Version: 5, Epoch: 1, Primary: "pg1", Sync: []string{"pg2"}}

func atRest() map[string]report.Report {
	state := report.State{Record: firstRecord, Incarnation: "first"}
	server := report.Server{SystemID: "7", Phase: report.Running, Log: wal.Log{Timeline: 1}, Flushed: 1000, Replayed: 1000}
	primary := report.Report{State: state, Server: server, PrimaryLiveness: report.Alive}
	standby, witness := primary, primary

	primary.State.Admit, primary.State.WasPrimary, primary.State.Required = true, true, []string{"pg2"}
	primary.Server.Required = primary.State.Required
	primary.Server.Senders = map[string]report.Sender{"pg2": {Streaming: true, Flushed: 1000, Replayed: 1000}}
	standby.State.Admit, standby.State.Upstream, standby.State.Required = true, "pg1", []string{report.Nobody}
	standby.Server.Standby, standby.Server.Streaming = true, true
	standby.Server.Upstream, standby.Server.Required = "pg1", standby.State.Required
	return map[string]report.Report{"pg1": primary, "pg2": standby, "witness": witness}
}

// simulate runs the loop of one node of a healthy cluster, on a fake clock.
func simulate(t *testing.T, self string, test func(*testing.T, *node)) {
	synctest.Test(t, func(t *testing.T) {
		peers := atRest()
		own := peers[self]
		delete(peers, self)
		n := &node{
			t: t, errs: map[string]error{}, slow: map[string]time.Duration{},
			server: own.Server, saved: own.State, rendered: own.State, peers: peers, row: firstRecord,
		}
		config := spec.Config{Self: self, Spec: spec.Spec{
			Durability: "sync", Failover: spec.Failover{Profile: "default"},
			Nodes: map[string]spec.Node{"pg1": {Kind: "data"}, "pg2": {Kind: "data"}, "witness": {Kind: "witness"}},
		}}
		n.loop = New(config, own.State, Parts{
			Server: n, Prober: prober{n}, Data: n, Witness: n, Peers: n, SaveState: n.save, Heartbeat: func() { n.with(func() { n.beats++ }) },
			Pace: pace.New(config.Timing().Poll), Problems: problems.NewTracker(),
		})
		go n.loop.Run(t.Context())

		require.Equal(t, []string{"reload"}, n.runFor(time.Minute), "a node at rest only loads its configuration")
		test(t, n)
	})
}

func (n *node) with(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
}

// runFor lets time pass, and returns the calls since it last did. The loop is asleep when it returns.
func (n *node) runFor(period time.Duration) (calls []string) {
	time.Sleep(period)
	synctest.Wait()
	n.with(func() { calls, n.calls = n.calls, nil })
	return calls
}

func (n *node) fail(call string, err error) { n.with(func() { n.errs[call] = err }) }

func (n *node) faults() []string {
	faults, _, _ := n.loop.Problems.List()
	return faults
}

// losePrimary leaves pg2 and the witness.
func (n *node) losePrimary() {
	n.with(func() {
		delete(n.peers, "pg1")
		witness := n.peers["witness"]
		witness.PrimaryLiveness = report.Lost
		n.peers["witness"], n.server.Streaming = witness, false
	})
}

// promotePeer has pg2 take over.
func (n *node) promotePeer() {
	const name = "pg2"
	n.with(func() {
		n.row = n.row.Promoting(name, record.Failover)
		peer := n.peers[name]
		peer.State.Record, peer.Server.Standby = n.row, false
		n.peers[name] = peer
	})
}

// call takes as long as the test says, and has its effect unless the test has it fail.
func (n *node) call(ctx context.Context, name string, effect func()) (err error) {
	var takes time.Duration
	n.with(func() { n.calls, takes = append(n.calls, name), n.slow[name] })
	if takes > 0 {
		select {
		case <-time.After(takes):
		case <-ctx.Done():
			n.with(func() { n.calls = append(n.calls, name+" cancelled") })
			return ctx.Err()
		}
	}
	n.with(func() {
		if err = n.errs[name]; err == nil {
			effect()
		}
	})
	return err
}

func nothing() {}

func (n *node) save(state report.State) error {
	return n.call(n.t.Context(), "save", func() { n.saved = state })
}

func (n *node) Observe(context.Context, bool) (server report.Server, err error) {
	n.with(func() { server, err = n.server, n.errs["observe"] })
	return server, err
}

func (n *node) Render(state report.State) (changed bool, err error) {
	n.with(func() {
		changed = state.Upstream != n.rendered.Upstream || !slices.Equal(state.Required, n.rendered.Required)
		n.rendered = state
	})
	return changed, nil
}

func (n *node) readConfiguration() {
	n.server.Upstream, n.server.Required = n.rendered.Upstream, n.rendered.Required
	n.server.ReplayDone = n.server.Standby && n.server.Upstream == ""
}

func (*node) NeedsRender() bool { return false }
func (*node) Floored() bool     { return false }
func (n *node) Hangup() error   { return n.call(n.t.Context(), "hangup", nothing) }

func (n *node) Reload(ctx context.Context) error { return n.call(ctx, "reload", n.readConfiguration) }

func (n *node) Start(ctx context.Context) error {
	return n.call(ctx, "start", func() {
		if n.errs["stay up"] == nil {
			n.server.Phase = report.Running
			n.readConfiguration()
		}
	})
}

func (n *node) stopped()                       { n.server.Phase = report.Stopped }
func (n *node) Stop(ctx context.Context) error { return n.call(ctx, "stop", n.stopped) }
func (n *node) Halt(ctx context.Context) error { return n.call(ctx, "halt", n.stopped) }

func (n *node) Promote(ctx context.Context) error {
	return n.call(ctx, "promote", func() { n.server.Standby = false })
}

func (n *node) ResumeReplay(ctx context.Context) error      { return n.call(ctx, "resume replay", nothing) }
func (n *node) TerminateSessions(ctx context.Context) error { return n.call(ctx, "terminate", nothing) }
func (n *node) SetChecksums(ctx context.Context) error      { return n.call(ctx, "checksums", nothing) }

func (n *node) UnblockReplay(ctx context.Context) error {
	return n.call(ctx, "unblock replay", nothing)
}

func (n *node) InspectWAL(ctx context.Context, server report.Server) (wal.Extent, error) {
	return wal.Extent{End: server.Position()}, n.call(ctx, "inspect", nothing)
}

// prober's work succeeds unless the test has it fail.
type prober struct{ *node }

func (p prober) does(work string) (ok bool) {
	p.with(func() { ok = p.errs[work] == nil })
	return ok
}

func (p prober) LogIn(context.Context) bool       { return p.does("probe login") }
func (p prober) Commit(context.Context) bool      { return p.does("probe commit") }
func (p prober) Acknowledge(context.Context) bool { return p.does("probe commit") }

func (n *node) Barrier(ctx context.Context, _ []string) (wal.LSN, error) {
	return 1000, n.call(ctx, "barrier", nothing)
}

func (n *node) Initialize(ctx context.Context) error   { return n.call(ctx, "initialize", nothing) }
func (n *node) Reinitialize(ctx context.Context) error { return n.call(ctx, "reinitialize", nothing) }
func (n *node) RepairPages() error                     { return n.call(n.t.Context(), "repair", nothing) }
func (*node) OrderedRepair() action.Name               { return "" }

func (n *node) FetchWAL(ctx context.Context) error { return n.call(ctx, "fetch WAL", nothing) }

func (n *node) copied() {
	n.server.SystemID, n.server.Standby, n.server.Log = firstRecord.SystemID, true, wal.Log{Timeline: 1}
}

func (n *node) Clone(ctx context.Context, primary, _ string) error {
	return n.call(ctx, "clone "+primary, n.copied)
}

func (n *node) Rewind(ctx context.Context, primary string) (intact bool, err error) {
	err = n.call(ctx, "rewind "+primary, n.copied)
	n.with(func() { intact = err == nil || n.rewindUntouched })
	return intact, err
}

func (n *node) Read(context.Context) (ok bool) {
	n.with(func() { ok = n.errs["read"] == nil })
	return ok
}

func (n *node) Last() (heard decide.Heard[record.Record], asked bool) {
	n.with(func() { heard = decide.Heard[record.Record]{Value: n.row, At: time.Now()} })
	return heard, true
}

func (n *node) Commit(ctx context.Context, next record.Record) error {
	return n.call(ctx, "commit", func() { n.row = next })
}

func (n *node) Seed(ctx context.Context, seed record.Record) error {
	return n.call(ctx, "seed", func() { n.row = seed })
}

func (n *node) Discard(ctx context.Context) error {
	return n.call(ctx, "discard", func() { n.row = record.Record{} })
}

func (n *node) Answers() peer.Answers {
	answers := peer.Answers{Complete: true, Statuses: map[string]decide.Heard[report.NodeStatus]{}}
	n.with(func() {
		for name, own := range n.peers {
			answers.Statuses[name] = decide.Heard[report.NodeStatus]{Value: report.NodeStatus{Report: own}, At: time.Now()}
		}
	})
	return answers
}

func (*node) Wake(context.Context) {}
