package postgres

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/model/report"
)

func TestSettingsMustLeaveRoomForWhatTheServerHas(t *testing.T) {
	check := func(n needs, user map[string]string) error {
		return n.check(settings(testConfig("pg1", user), report.State{}), 17)
	}
	eleven := make([]string, 11)
	for complaint, has := range map[string]needs{
		`logical replication slots ["cdc"]`:       {LogicalSlots: []string{"cdc"}},
		`max_replication_slots to at least 11`:    {Slots: eleven},
		`replication origins`:                     {Origins: eleven},
		`max_prepared_transactions to at least 1`: {Prepared: []string{"pay"}},
	} {
		assert.ErrorContains(t, check(has, map[string]string{"wal_level": "replica"}), complaint)
		assert.NoError(t, check(has, map[string]string{"wal_level": "LOGICAL", "max_replication_slots": "11", "max_prepared_transactions": "1"}))
	}
	assert.NoError(t, check(needs{Slots: eleven[1:], LogicalSlots: []string{"cdc"}}, nil))
}

func TestOriginsHaveTheirOwnLimitFrom18On(t *testing.T) {
	has := needs{Origins: make([]string, 11)}
	assert.ErrorContains(t, has.check(conf.Settings{"max_replication_slots": 11}, 18), "max_active_replication_origins to at least 11")
	assert.NoError(t, has.check(conf.Settings{"max_active_replication_origins": 11}, 18))
}
