package decide

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/wal"
)

func (s *scene) outdate(names ...string) *scene {
	for _, name := range names {
		s.reports[name].Server.PendingRestart = []string{"shared_buffers"}
	}
	return s
}

func (s *scene) giveToken(name string) *scene {
	return s.edit(func(r *record.Record) { r.Token = name })
}

func TestAStandbyStopsOnlyWithTheTokenAndOutOfTheSet(t *testing.T) {
	s := healthy("pg2", "pg3").outdate("pg1", "pg2", "pg3")
	assert.Contains(t, s.next("pg1").Why, "pg2 goes first")
	require.Equal(t, "pg2", s.next("pg2").Commit.Token)

	s.giveToken("pg2")
	assert.Contains(t, s.next("pg3").Why, "it is the turn of pg2")
	assert.True(t, s.next("pg2").Waits())
	assert.Equal(t, []string{"pg3"}, s.next("pg1").Store.Required)

	s.edit(func(r *record.Record) { r.Sync = []string{"pg3"} })
	assert.Equal(t, action.Stop, s.next("pg2").Do)
}

func TestNoMaintenanceBeginsWhileTheClusterIsNotWhole(t *testing.T) {
	for _, lost := range []string{"pg3", "witness"} {
		assert.True(t, healthy("pg2", "pg3").outdate("pg2").lose(lost).next("pg2").Waits(), lost)
	}
	s := healthy("pg2").outdate("pg2")
	s.reports["pg1"].Digest = "older"
	assert.Contains(t, s.next("pg2").Why, "pg1 has another spec")
}

func TestStrictDurabilityKeepsItsOnlyStandbyThroughARestart(t *testing.T) {
	s := healthy("pg2").outdate("pg2").giveToken("pg2")
	s.spec.Durability = "strict"
	assert.True(t, s.next("pg1").Waits())
	assert.Equal(t, action.Stop, s.next("pg2").Do)
}

func TestThePrimarySwitchesOverUnlessItLowersALimit(t *testing.T) {
	s := healthy("pg2").outdate("pg1").giveToken("pg1")
	assert.Equal(t, "pg2", s.next("pg1").Commit.SwitchoverTo)
	s.reports["pg1"].Server.LowersLimit = true
	assert.True(t, s.next("pg1").Commit.Restarting())

	backingOff := s.view("pg1")
	backingOff.InBackoff = true
	assert.Empty(t, Next(backingOff).Commit.Token)
}

func TestOnlyTheTokenOfANodeThatHasLeftIsTakenAway(t *testing.T) {
	assert.Empty(t, healthy("pg2").giveToken("pg3").next("pg1").Commit.Token)
	assert.True(t, healthy("pg2").giveToken("pg2").next("pg1").Waits())
}

func TestACopyWithoutChecksumsIsNotRewoundFromOneWithThem(t *testing.T) {
	s := healthy("pg2")
	s.reports["pg1"].Server.Checksums = true
	deposed := s.reports["pg2"]
	deposed.Server.Phase, deposed.Server.Standby, deposed.State.WasPrimary = report.Stopped, false, true
	deposed.WAL = &wal.Extent{End: deposed.Server.Position()}
	assert.Equal(t, action.Clone, s.next("pg2").Do)
	deposed.Server.Checksums = true
	assert.Equal(t, action.Rewind, s.next("pg2").Do)
}

func TestAStandbyLetsGoOfAPrimaryThatHasLeftTheTopology(t *testing.T) {
	s := healthy("pg2").edit(func(r *record.Record) { r.Primary = "pg3" })
	assert.Empty(t, s.next("pg2").Store.Upstream)
}
