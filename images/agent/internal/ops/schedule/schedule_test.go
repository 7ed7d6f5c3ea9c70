package schedule

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/model/job"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
)

// scene is a cluster at noon, whose nightly backup has run.
type scene struct {
	now, doubted           time.Time
	pg1, pg2, pg3, witness report.NodeStatus
	checksums, witnessDown bool
	bucket                 *spec.Bucket
}

var noon = time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)

func (s scene) due(node string) []job.Name {
	return Due(View{
		Now: s.now, Began: noon.Add(-2 * time.Hour), Repository: "ours", Doubted: s.doubted, WitnessDown: s.witnessDown,
		Statuses: report.NodeStatuses{"pg1": s.pg1, "pg2": s.pg2, "pg3": s.pg3, "witness": s.witness},
		View: decide.View{
			Name: node, Report: report.Report{State: report.State{Record: record.Record{Primary: "pg1"}}},
			Spec: spec.Spec{
				Nodes:  map[string]spec.Node{"pg1": {Kind: "data"}, "pg2": {Kind: "data"}, "pg3": {Kind: "data"}, "witness": {Kind: "witness"}},
				Backup: spec.Backup{Enabled: true, Schedule: "0 1 * * *", DrillSchedule: "0 13 * * *", S3: s.bucket},

				DataChecksums: s.checksums, Maintenance: spec.Maintenance{VerifySchedule: "0 12 * * *"},
			},
		},
	})
}

func atRest() (s scene) {
	s.now = noon
	s.pg1.Server.Phase, s.pg1.State.Admit = report.Running, true
	s.pg2.Server.Streaming, s.pg3.Server.Streaming = true, true
	s.witness.Catalog = report.Catalog{Repository: "ours", Start: "000000020000000000000005"}
	s.witness.Jobs = map[job.Name]job.Outcome{job.Backup: {Started: noon.Add(-11 * time.Hour)}}
	return s
}

func TestWhenABackupIsDue(t *testing.T) {
	failedAgo := func(ago time.Duration) func(*scene) {
		return func(s *scene) { s.witness.Jobs[job.Backup] = job.Outcome{Started: noon.Add(-ago), Failed: true} }
	}
	dropped := func(segment, repository string) func(*scene) {
		return func(s *scene) { s.pg2.Archive = report.Archive{Dropped: segment, Repository: repository} }
	}
	for name, c := range map[string]struct {
		change func(*scene)
		due    bool
	}{
		"at rest":                        {func(*scene) {}, false},
		"at night":                       {func(s *scene) { s.now = noon.Add(13 * time.Hour) }, true},
		"after a missed night":           {func(s *scene) { s.now = noon.Add(24 * time.Hour) }, true},
		"in a new repository":            {func(s *scene) { s.witness.Catalog.Repository = "the old one" }, true},
		"in an empty repository":         {func(s *scene) { s.witness.Catalog.Start = "" }, true},
		"without a primary":              {func(s *scene) { s.witness.Catalog.Start, s.pg1.State.Admit = "", false }, false},
		"before archiving is on":         {func(s *scene) { s.witness.Catalog.Start, s.pg1.Server.PendingRestart = "", []string{"archive_mode"} }, false},
		"right after a failure":          {failedAgo(time.Minute), false},
		"a while after a failure":        {failedAgo(time.Hour), true},
		"right after a failed first one": {func(s *scene) { failedAgo(time.Second)(s); s.witness.Catalog.Start = "" }, false},
		"with a new spec after a failure": {func(s *scene) {
			s.witness.Jobs[job.Backup] = job.Outcome{Started: noon.Add(-3 * time.Hour), Seconds: 3 * 3600, Failed: true}
		}, true},
		"while the primary takes one": {func(s *scene) { s.now, s.pg1.StandingIn = noon.Add(13*time.Hour), true }, false},
		"after a gap that the primary has closed": {func(s *scene) {
			dropped("000000020000000000000006", "ours")(s)
			s.pg1.Catalog = report.Catalog{Repository: "ours", Start: "000000020000000000000007", Noted: noon}
		}, false},
		"after one with damaged pages":    {func(s *scene) { failedAgo(time.Hour)(s); s.witness.Catalog.Damaged = true }, false},
		"after a failover with a backlog": {func(s *scene) { s.doubted = noon }, true},
		"after a gap":                     {dropped("000000020000000000000006", "ours"), true},
		"while a gap still grows":         {func(s *scene) { dropped("000000020000000000000006", "ours")(s); s.pg1.Archive.Error = "dead" }, false},
		"in a gap, right after a failure": {func(s *scene) { dropped("000000020000000000000006", "ours")(s); failedAgo(time.Second)(s) }, false},
		"in a gap, soon after a failure":  {func(s *scene) { dropped("000000020000000000000006", "ours")(s); failedAgo(2 * time.Minute)(s) }, true},
		"after a gap that is closed":      {dropped("000000010000000000000009", "ours"), false},
		"after a gap in another stanza":   {dropped("000000020000000000000006", "the old one"), false},
	} {
		s := atRest()
		c.change(&s)
		assert.Equal(t, c.due, len(s.due("witness")) > 0, name)
	}
}

func TestThePrimaryStandsInForTheWitnessIfTheRepositoryIsABucket(t *testing.T) {
	s := atRest()
	s.now, s.bucket = noon.Add(13*time.Hour), &spec.Bucket{}
	assert.Empty(t, s.due("pg1"))
	s.witnessDown = true
	assert.Equal(t, []job.Name{job.Backup}, s.due("pg1"))
	s.now = noon
	assert.Empty(t, s.due("pg1"), "none is due")
	s.now, s.bucket = noon.Add(13*time.Hour), nil
	assert.Empty(t, s.due("pg1"), "the disk is down too")
}

func TestAFailedDrillIsRepeatedOnceAfterEachBackup(t *testing.T) {
	s := atRest()
	s.pg2.Jobs = map[job.Name]job.Outcome{job.Drill: {Started: noon.Add(-time.Hour), Failed: true}}
	assert.Empty(t, s.due("pg2"))
	s.witness.Jobs[job.Backup] = job.Outcome{Started: noon.Add(-time.Minute)}
	assert.Equal(t, []job.Name{job.Drill}, s.due("pg2"))
	s.pg2.Jobs[job.Drill] = job.Outcome{Started: noon, Failed: true}
	assert.Empty(t, s.due("pg2"))
}

func TestOneStandbyDrillsOnce(t *testing.T) {
	s := atRest()
	assert.Empty(t, s.due("pg2"))

	s.now = noon.Add(time.Hour)
	assert.Equal(t, []job.Name{job.Drill}, s.due("pg2"))
	assert.Empty(t, append(s.due("pg1"), s.due("pg3")...))

	s.pg2.Server.Streaming = false
	assert.Equal(t, []job.Name{job.Drill}, s.due("pg3"))
	s.pg2.Jobs = map[job.Name]job.Outcome{job.Drill: {Started: s.now}}
	assert.Empty(t, s.due("pg3"))
}

func TestAVerifyWaitsForEveryNodeButNotForEver(t *testing.T) {
	running := func() scene {
		s := atRest()
		s.checksums = true
		s.pg2.Server.Phase, s.pg3.Server.Phase, s.witness.Server.Phase = report.Running, report.Running, report.Running
		return s
	}
	assert.Equal(t, []job.Name{job.Verify}, running().due("witness"))

	for name, change := range map[string]func(*scene){
		"a standby is silent":          func(s *scene) { s.pg3 = report.NodeStatus{} },
		"a standby has no data yet":    func(s *scene) { s.pg2.Server = report.Server{Phase: report.Stopped} },
		"a standby is to be rewound":   func(s *scene) { s.pg2.State.Rebuilding = true },
		"the witness is being created": func(s *scene) { s.witness.Server.Phase = report.Stopped },
	} {
		s := running()
		change(&s)
		s.now = noon.Add(6*time.Hour - time.Second)
		assert.Empty(t, s.due("witness"), name)
		s.now = noon.Add(6 * time.Hour)
		assert.Equal(t, []job.Name{job.Verify}, s.due("witness"), name)
	}
}
