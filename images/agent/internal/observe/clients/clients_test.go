package clients

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/agent/internal/model/alert"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/service/pgbouncer"
)

func TestOnlyALongWaitBehindTransactionsIsAnAlert(t *testing.T) {
	c := spec.Config{Self: "pg1", Spec: spec.Spec{Pooling: spec.Pooling{PoolSize: 20, MaxClients: 100}}}
	look := func(size int, pool pgbouncer.Pool) []alert.Alert {
		return PoolerAlerts(c, pgbouncer.Usage{PoolSize: size, Pools: []pgbouncer.Pool{pool}})
	}
	assert.Empty(t, look(20, pgbouncer.Pool{Waiting: 70, Servers: 20, Busy: 20}), "a busy pool")
	assert.Empty(t, look(20, pgbouncer.Pool{Waiting: 70, LongestWait: LongWait}), "a failover")
	assert.Contains(t, look(20, pgbouncer.Pool{Servers: 20, Busy: 20, LongestWait: LongWait})[0].Action, "pooling.pool_size")
	assert.Contains(t, look(9, pgbouncer.Pool{Servers: 9, Busy: 9, LongestWait: LongWait})[0].Action, "max_connections")

	assert.Empty(t, look(20, pgbouncer.Pool{Clients: 99}))
	full := look(20, pgbouncer.Pool{Clients: 100, Role: "web", Database: "shop"})[0]
	assert.Equal(t, alert.ConnectionsExhausted, full.Name)
	assert.Contains(t, full.Summary, `role "web" in database "shop" has 100`)
}

func TestASlotMayRestBriefly(t *testing.T) {
	alerts := SlotAlerts([]report.Slot{
		{Name: "read", Active: true}, {Name: "polled", IdleSeconds: 3},
		{Name: "forgotten", IdleSeconds: 600, RetainedBytes: 48 << 20}, {Name: "overrun", Lost: true},
	})
	require.Len(t, alerts, 2)
	assert.Regexp(t, `"forgotten".* 48 MB`, alerts[0].Summary)
	assert.Regexp(t, `"overrun".* lost`, alerts[1].Summary)
}
