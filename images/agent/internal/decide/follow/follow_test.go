package follow

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/model/wal"
)

var noon = time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)

func segment(timeline, number int) string { return fmt.Sprintf("%08X%016X", timeline, number) }

func cluster(dataNodes ...string) spec.Spec {
	s := spec.Spec{RestoreFrom: &spec.RestoreFrom{Name: "old", Follow: true}, Nodes: map[string]spec.Node{"witness": {Kind: "witness"}}}
	for _, name := range dataNodes {
		s.Nodes[name] = spec.Node{Kind: "data"}
	}
	return s
}

// caughtUp has replayed segment 8, which is the archive's last.
func caughtUp() report.NodeStatus {
	return report.NodeStatus{
		Report: report.Report{Server: report.Server{
			SystemID: "7", Phase: report.Running, Standby: true, Log: wal.Log{Timeline: 1}, Flushed: 9 * wal.SegmentSize, Replayed: 9 * wal.SegmentSize,
		}},
		Following: &report.Following{
			FollowState: report.FollowState{Joined: true, Stanza: "aaaaaaaa", Backup: "first"}, LastCommit: noon,
			Source: report.Source{Stanza: "aaaaaaaa", Log: wal.Log{Timeline: 1}, Last: segment(1, 8), Archived: noon, Backup: "first", BackupStart: segment(1, 3)},
		},
	}
}

// scene is a standby cluster at rest, as pg2 sees it.
type scene struct {
	View
	pg1, pg2, witness *report.NodeStatus
	down              []string
}

func view(change func(*scene)) View {
	s := scene{
		View: View{Spec: cluster("pg1", "pg2"), Name: "pg2", Informed: true}, pg1: new(caughtUp()), pg2: new(caughtUp()),
		witness: &report.NodeStatus{Following: &report.Following{FollowState: report.FollowState{Joined: true}}},
	}
	change(&s)
	s.Statuses = report.NodeStatuses{"pg1": *s.pg1, "pg2": *s.pg2, "witness": *s.witness}
	for _, name := range s.down {
		delete(s.Statuses, name)
	}
	return s.View
}

func blank(node *report.NodeStatus) {
	node.Server, node.Following.FollowState = report.Server{Phase: report.Stopped}, report.FollowState{}
}

// forkIn has the source fail over in that segment.
func forkIn(number wal.LSN, nodes ...*report.NodeStatus) {
	for _, node := range nodes {
		node.Following.Source.Log = wal.Log{Timeline: 2, Forks: map[uint32]wal.LSN{1: number*wal.SegmentSize + 256}}
		node.Following.Source.Last = segment(2, 9)
	}
}

// endOfArchive is where caughtUp stands.
var endOfArchive = report.Mark{Stanza: "aaaaaaaa", Position: wal.Position{Timeline: 1, LSN: 9 * wal.SegmentSize}}

func elect(node *report.NodeStatus) {
	node.Following.Vote, node.Following.Voted, node.Following.Elected = "pg2", endOfArchive, true
}

func TestTheNextStep(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*scene)
		do     action.Name
		why    string
	}{
		"at rest":                    {func(*scene) {}, "", "^$"},
		"alone":                      {func(s *scene) { s.down = []string{"pg1", "witness"} }, "", "^$"},
		"a failover of the source":   {func(s *scene) { forkIn(9, s.pg2) }, "", "^$"},
		"a blank disk":               {func(s *scene) { blank(s.pg2) }, "", "no node knows of a cutover"},
		"one while a node is down":   {func(s *scene) { blank(s.pg2); s.down = []string{"pg1"} }, "", "waiting for pg1"},
		"one after the cutover":      {func(s *scene) { blank(s.pg2); s.pg1.State.Record = record.Record{Version: 1} }, Leave, "pg1 shows"},
		"a cutover during a restore": {func(s *scene) { s.pg2.Busy, s.witness.Following.Ended = Restore, true }, Leave, "witness shows"},
		"a primary's disk":           {func(s *scene) { s.pg2.Following.Joined, s.pg2.Server.Standby = false, false }, "", "move it away"},
		"a first restore":            {func(s *scene) { blank(s.pg2); s.pg2.Following.Joined = true }, Restore, "no copy"},
		"damage, with no repository": {
			func(s *scene) {
				s.pg2.Server, s.pg2.Following.Source.Error = report.Server{Phase: report.Stopped, Damaged: true, Unreadable: "torn"}, "no route"
			}, "", "waiting for a backup",
		},
		"a reboot with no repository": {func(s *scene) {
			s.pg2.Server.Phase, s.pg2.Following.Source = report.Stopped, report.Source{Error: "no route"}
		}, action.Start, ""},
		"a promotion by hand": {func(s *scene) { s.pg2.Server.Standby = false }, action.Halt, "without a cutover"},
		"follow is removed":   {func(s *scene) { s.Spec.RestoreFrom = nil }, "", "^$"},
		"before any restore":  {func(s *scene) { s.Spec.RestoreFrom = nil; blank(s.pg1); blank(s.pg2) }, Leave, "no node has data"},

		"a deposed primary's WAL":  {func(s *scene) { forkIn(8, s.pg2) }, Restore, "timeline 2"},
		"on both nodes":            {func(s *scene) { forkIn(8, s.pg1, s.pg2) }, "", "the turn of pg1"},
		"while the other restores": {func(s *scene) { forkIn(8, s.pg2); s.pg1.Busy = Restore }, "", "the turn of pg1"},
		"another stanza":           {func(s *scene) { s.pg2.Following.Source.Stanza = "bbbbbbbb" }, Restore, "not bbbbbbbb"},
		"a gap after the backup":   {func(s *scene) { s.pg2.Following.Fetch.Failed = segment(1, 9) }, "", "^$"},
		"WAL that has expired": {
			func(s *scene) {
				f := s.pg2.Following
				f.Fetch.Failed, f.Source.Backup, f.Source.BackupStart = segment(1, 9), "second", segment(1, 20)
			}, Restore, "has expired",
		},
		"a new setting":            {func(s *scene) { s.pg2.Server.PendingRestart = []string{"max_connections"} }, action.Stop, "max_connections"},
		"while the other restarts": {func(s *scene) { s.pg2.Server.PendingRestart, s.pg1.Server.Phase = []string{"x"}, report.Starting }, "", "the turn of pg1"},

		"a nomination":         {func(s *scene) { s.witness.Following.Nominee = "pg2" }, "", "to make pg2 the primary"},
		"one after a vote":     {func(s *scene) { s.witness.Following.Nominee, s.pg1.Following.Vote = "pg2", "pg1" }, "", "to make pg1 the primary"},
		"its own vote alone":   {func(s *scene) { s.pg2.Following.Vote = "pg2" }, "", "waits for the witness"},
		"with the witness's":   {func(s *scene) { s.pg2.Following.Vote, s.witness.Following.Vote = "pg2", "pg2" }, "", "have agreed"},
		"with all data nodes'": {func(s *scene) { s.pg2.Following.Vote, s.pg1.Following.Vote = "pg2", "pg2" }, "", "have agreed"},
		"elected":              {func(s *scene) { elect(s.pg2) }, action.Promote, ""},
		"elected, and behind":  {func(s *scene) { elect(s.pg2); s.pg2.Following.Source.Last = segment(1, 12) }, "", "the rest of the archive"},
		"elected, off course":  {func(s *scene) { elect(s.pg2); forkIn(8, s.pg2) }, action.Promote, ""},
		"half promoted":        {func(s *scene) { elect(s.pg2); s.pg2.Server.Standby = false }, action.Promote, ""},
		"promoted":             {func(s *scene) { elect(s.pg2); s.pg2.Following.Fork = &report.Fork{} }, TakeOver, ""},
		"once before":          {func(s *scene) { elect(s.pg2); s.pg2.Following.Fork, s.pg1.Following.Ended = &report.Fork{}, true }, Leave, ""},
	} {
		step := Next(view(c.change))
		assert.Equal(t, c.do, step.Do, "%s: %s", name, step.Why)
		assert.Regexp(t, c.why, step.Why, name)
	}
}

func TestReadsLeaveANodeThatIsBehindOrDrained(t *testing.T) {
	readers := func(change func(*scene)) []string { return view(change).Readers() }
	assert.Equal(t, []string{"pg1", "pg2"}, readers(func(s *scene) { s.pg1.Following.LastCommit = noon.Add(-time.Minute) }))
	assert.Equal(t, []string{"pg2"}, readers(func(s *scene) { s.pg1.Following.LastCommit = noon.Add(-time.Hour) }))
	assert.Equal(t, []string{"pg2"}, readers(func(s *scene) { s.pg1.Server.Standby = false }))
	assert.True(t, view(func(s *scene) { s.pg1.Draining = true }).Drained("pg1"))
	assert.False(t, view(func(s *scene) { s.pg1.Draining, s.down = true, []string{"pg2"} }).Drained("pg1"))
}

func TestTheFurthestNodeIsNominated(t *testing.T) {
	nominee, err := view(func(s *scene) { s.pg1.Server.Flushed-- }).Nominee()
	require.NoError(t, err)
	assert.Equal(t, "pg2", nominee)
	nominee, err = view(func(s *scene) { s.down = []string{"pg1"} }).Nominee()
	require.NoError(t, err)
	assert.Equal(t, "pg2", nominee)
	_, err = view(func(s *scene) { s.down = []string{"pg1", "witness"} }).Nominee()
	assert.ErrorContains(t, err, "needs the witness")
}

func TestACutoverIsRefusedUnlessTheSourceHasStopped(t *testing.T) {
	for name, c := range map[string]struct {
		after           time.Duration
		change          func(*report.Following)
		objection, loss string
	}{
		"it writes":              {time.Minute, func(*report.Following) {}, "still writes", "which is 1m0s ago"},
		"it is silent":           {3 * time.Minute, func(*report.Following) {}, `^\[\]$`, "archived nothing for 3m0s"},
		"it always archives so":  {3 * time.Minute, func(f *report.Following) { f.Source.LongestPause = 5 * time.Minute }, "after 10m0s", "are lost"},
		"it is retired":          {time.Second, func(f *report.Following) { f.Retired = true }, `^\[\]$`, "None is lost"},
		"it was, further back":   {time.Hour, func(f *report.Following) { f.Retired, f.Source.Last = true, segment(1, 12) }, "lacks WAL", "are lost"},
		"it has a new stanza":    {time.Hour, func(f *report.Following) { f.Source.Successor = "bbbbbbbb" }, "gone on in stanza bbbbbbbb", "are lost"},
		"its repository is gone": {time.Hour, func(f *report.Following) { f.Source.Error = "no route" }, "Nothing shows.*no route", "are lost"},
	} {
		v := view(func(s *scene) { c.change(s.pg2.Following) })
		verdict := v.Judge("pg2", v.own().Following.Source, noon.Add(c.after))
		assert.Regexp(t, c.objection, fmt.Sprint(verdict.Objections), name)
		assert.Contains(t, verdict.Loss, c.loss, name)
	}
}

func TestOnlyACopyFromBeforeTheForkStreams(t *testing.T) {
	fork := &report.Fork{Stanza: "aaaaaaaa", Log: wal.Log{Timeline: 3, Forks: map[uint32]wal.LSN{1: 100, 2: 200}}}
	for end, want := range map[wal.Position]bool{
		{Timeline: 1, LSN: 50}: true, {Timeline: 2, LSN: 200}: true, {Timeline: 1, LSN: 150}: false, {Timeline: 2, LSN: 201}: false, {Timeline: 3, LSN: 201}: false,
	} {
		assert.Equal(t, want, CanStream(fork, "aaaaaaaa", end), end)
	}
	assert.False(t, CanStream(fork, "bbbbbbbb", wal.Position{Timeline: 1, LSN: 50}))
	assert.False(t, CanStream(nil, "aaaaaaaa", wal.Position{Timeline: 1, LSN: 50}))
}

func TestTheLastCopyIsNotGivenUp(t *testing.T) {
	// dying has a newer backup in sight.
	dying := func(nodes ...*report.NodeStatus) {
		for _, node := range nodes {
			node.Server.Phase, node.Following.Dying, node.Following.Source.Backup = report.Stopped, true, "second"
		}
	}
	for name, c := range map[string]struct {
		change func(*scene)
		do     action.Name
	}{
		"the other is silent":       {func(s *scene) { forkIn(8, s.pg2); s.down = []string{"pg1"} }, ""},
		"and this one has rebooted": {func(s *scene) { forkIn(8, s.pg2); s.pg2.Server.Phase, s.down = report.Stopped, []string{"pg1"} }, action.Start},
		"the other is about to die": {func(s *scene) { forkIn(8, s.pg2); s.pg1.Following.Dying = true }, ""},
		"a third is silent":         {func(s *scene) { forkIn(8, s.pg2); s.Spec = cluster("pg1", "pg2", "pg3") }, Restore},
		"it dies alone":             {func(s *scene) { dying(s.pg2) }, Restore},
		"all die, on the first":     {func(s *scene) { dying(s.pg1, s.pg2); s.Name = "pg1" }, Restore},
		"all die, on the second":    {func(s *scene) { dying(s.pg1, s.pg2) }, action.Start},
		"the first is the last":     {func(s *scene) { dying(s.pg1); s.Name, s.down = "pg1", []string{"pg2"} }, action.Start},
		"the second restores":       {func(s *scene) { dying(s.pg1); s.Name, s.pg2.Busy = "pg1", Restore }, action.Start},
		"the elected is the last":   {func(s *scene) { elect(s.pg2); dying(s.pg2); s.down = []string{"pg1"} }, action.Start},
	} {
		step := Next(view(c.change))
		assert.Equal(t, c.do, step.Do, "%s: %s", name, step.Why)
	}
}

func TestTheSilenceLimitFollowsArchiveTimeout(t *testing.T) {
	for timeout, objection := range map[string]string{"10s": `^\[\]$`, "10min": "still writes.*after 20m0s", "0": "archive_timeout is off"} {
		v := view(func(s *scene) { s.Spec.Settings = map[string]string{"archive_timeout": timeout} })
		assert.Regexp(t, objection, fmt.Sprint(v.Judge("pg2", v.own().Following.Source, noon.Add(8*time.Minute)).Objections), timeout)
	}
}
