package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"pgkeel/test/cluster"
)

// startPublisher runs a PostgreSQL that is no part of the cluster on the witness's host, and returns how to query it.
func (c lab) startPublisher(t *testing.T) (sql func(string) string, conninfo string) {
	t.Helper()
	c.RunWithInput(t, "witness", "sudo bash -e", `
		cd /; bin=/usr/lib/pgkeel/postgresql/bin
		runuser -u postgres -- $bin/initdb --no-sync --auth trust /tmp/publisher
		echo 'host all all samenet trust' >>/tmp/publisher/pg_hba.conf
		systemd-run --unit publisher --collect --uid postgres --property KillSignal=SIGINT $bin/postgres -D /tmp/publisher \
			-p 5544 -h `+c.Address("witness")+` -c wal_level=logical -c wal_sender_timeout=5s -c shared_buffers=16MB
		until $bin/pg_isready --port 5544; do sleep 0.1; done`)
	t.Cleanup(func() { _, _ = c.SSH("witness", "sudo systemctl stop publisher", "") })
	return func(query string) string {
		t.Helper()
		return c.RunWithInput(t, "witness", "psql -XAtq -v ON_ERROR_STOP=1 --port 5544 --username postgres", query)
	}, "host=" + c.Address("witness") + " port=5544 user=postgres"
}

const waitingWorker = "FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND backend_type = 'logical replication apply worker'"

func (c lab) aSubscriptionLosesNothing(t *testing.T) {
	source, conninfo := c.startPublisher(t)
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
