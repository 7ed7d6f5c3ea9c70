package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

const waitingWorker = "FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND backend_type = 'logical replication apply worker'"

func (c lab) aSubscriptionLosesNothing(t *testing.T) {
	source, conninfo := c.startPlainServer(t)
	publish := func(rows int) {
		source(fmt.Sprintf("DO $$BEGIN FOR n IN 1..%d LOOP INSERT INTO feed DEFAULT VALUES; COMMIT; END LOOP; END$$", rows))
	}
	source("CREATE TABLE feed (id serial PRIMARY KEY); CREATE PUBLICATION feed FOR TABLE feed")
	before := c.WaitHealthy(t)
	primary := before.Primary
	inApp := func(node, sql string) string { return c.SQL(t, node, "\\connect app\n"+sql) }

	step(t, "the first copy and the changes after it commit synchronously, although the subscription says off")
	publish(10)
	inApp(primary, `CREATE TABLE feed (id int PRIMARY KEY, committed text DEFAULT current_setting('synchronous_commit'));
		CREATE SUBSCRIPTION feed CONNECTION '`+conninfo+`' PUBLICATION feed`)
	c.awaitAnswer(t, primary, "SELECT srsubstate FROM pg_subscription_rel", "r")
	publish(10)
	c.awaitAnswer(t, primary, "SELECT count(*) FROM feed WHERE committed = 'on'", "20")
	assert.Equal(t, "off", inApp(primary, "SELECT subsynccommit FROM pg_subscription"))

	step(t, "without the standby, the source goes on and the subscription waits")
	release := c.holdCommits(t, before)
	publish(30)
	c.awaitAnswer(t, primary, "SELECT count(*) "+waitingWorker, "1")
	assert.Equal(t, "20", inApp(primary, "SELECT count(*) FROM feed"))

	step(t, "after a crash the commit that waited is there, and a new worker waits before it confirms that")
	c.Run(t, "witness", "sudo pgkeel pause")
	c.awaitProblem(t, "Failover is paused")
	c.kill(t, primary, "pgkeel-postgresql")
	c.awaitAnswer(t, primary, "SELECT count(*) "+waitingWorker+" AND backend_xid IS NULL", "1")
	assert.Equal(t, "21", inApp(primary, "SELECT count(*) FROM feed"))
	c.Run(t, "witness", "sudo pgkeel resume")

	step(t, "the primary loses power, and its successor gets every row")
	powerOn := c.powerOff(t, primary)
	assert.Equal(t, "20", inApp(before.Sync[0], "SELECT count(*) FROM feed"))
	release()
	primary = c.WaitFor(t, "the standby has taken over", func(s cluster.Status) bool { return s.Epoch > before.Epoch }).Primary
	powerOn()
	publish(10)
	c.awaitAnswer(t, primary, "SELECT count(*) FROM feed", source("SELECT count(*) FROM feed"))
	c.WaitHealthy(t)

	step(t, "synchronous_commit = local is the way out")
	inApp(primary, "ALTER SUBSCRIPTION feed SET (synchronous_commit = local)")
	publish(1)
	c.awaitAnswer(t, primary, "SELECT count(*) FROM feed WHERE committed = 'local'", "1")
	inApp(primary, "DROP SUBSCRIPTION feed")
}

// aSubscriptionWaitsForItsPublisher stands for one that decodes a large transaction, and sends nothing meanwhile.
func (c lab) aSubscriptionWaitsForItsPublisher(t *testing.T) {
	source, conninfo := c.startPlainServer(t)
	source("ALTER SYSTEM SET wal_sender_timeout = 0; SELECT pg_reload_conf(); CREATE TABLE quiet (id int); CREATE PUBLICATION quiet FOR TABLE quiet")
	primary := c.WaitHealthy(t).Primary
	inApp := func(sql string) string { return c.SQL(t, primary, "\\connect app\n"+sql) }
	inApp("CREATE TABLE quiet (id int); CREATE SUBSCRIPTION quiet CONNECTION '" + conninfo + "' PUBLICATION quiet")
	c.awaitAnswer(t, primary, "SELECT srsubstate FROM pg_subscription_rel", "r")
	const worker = "SELECT pid FROM pg_stat_subscription WHERE relid IS NULL"
	before, sender := inApp(worker), source("SELECT active_pid FROM pg_replication_slots WHERE slot_name = 'quiet'")
	require.NotEmpty(t, before)

	limit, err := time.ParseDuration(inApp("SELECT setting || unit FROM pg_settings WHERE name = 'wal_receiver_timeout'"))
	require.NoError(t, err)
	c.Run(t, "witness", "sudo kill -STOP "+sender)
	source("INSERT INTO quiet VALUES (1)")
	time.Sleep(2 * limit)
	require.Equal(t, "0", inApp("SELECT count(*) FROM quiet"), "the publisher was not silent")
	c.Run(t, "witness", "sudo kill -CONT "+sender)
	c.awaitAnswer(t, primary, "SELECT count(*) FROM quiet", "1")
	assert.Equal(t, before, inApp(worker))
	inApp("DROP SUBSCRIPTION quiet")
}
