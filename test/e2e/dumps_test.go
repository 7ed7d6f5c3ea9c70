package e2e

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

const (
	dumps = "/var/lib/pgkeel/dumps"
	// Each is large enough for a test to catch its dump under way.
	twoTables = `
		CREATE TABLE first AS SELECT n, md5(n::text) FROM generate_series(1, 400000) n;
		CREATE TABLE second AS TABLE first;
		CREATE TABLE emptied AS SELECT generate_series(1, 2) AS n`
	bothTables = `SELECT count(*), sum(hashtext(n || md5)), (SELECT count(*) FROM emptied) FROM (TABLE first UNION ALL TABLE second) rows`
)

// suspendADump starts one, and stops pg_dump while that copies a table.
func (c lab) suspendADump(t *testing.T, standby string) {
	t.Helper()
	c.Run(t, standby, `sudo systemd-run --unit=dump --collect pgkeel dump &&
		until sudo pkill -STOP -x pg_dump &&
			sudo -iu postgres psql -XAtc "SELECT 'copying' FROM pg_stat_progress_copy WHERE datname = 'app'" | grep -q copying
		do sudo pkill -CONT -x pg_dump; sleep 0.02; done`)
}

func (c lab) awaitDumpsEnd(t *testing.T, standby string) (said string) {
	t.Helper()
	return c.Run(t, standby, `while systemctl --quiet is-active dump; do sleep 0.1; done; sudo journalctl --unit dump --invocation 0 --output cat`)
}

func (c lab) aDumpOutlastsReplayAndRestores(t *testing.T) {
	c.inApp(t, twoTables)
	c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
		standby := before.Sync[0]
		step(t, "a dump that is killed leaves nothing that looks finished")
		c.suspendADump(t, standby)
		c.kill(t, standby, "dump")
		c.awaitDumpsEnd(t, standby)
		assert.Regexp(t, `^\.unfinished-\w+$`, c.Run(t, standby, "sudo ls -A "+dumps))

		step(t, "vacuum on the primary neither cancels a dump nor waits for it")
		c.suspendADump(t, standby)
		c.inApp(t, "DELETE FROM emptied WHERE n = 1; VACUUM emptied; SET synchronous_commit = remote_apply; INSERT INTO emptied VALUES (3)")
		c.Run(t, standby, "sudo pkill -CONT -x pg_dump")
		assert.NotRegexp(t, "again|pgkeel: ", c.awaitDumpsEnd(t, standby))
		c.Run(t, standby, "sudo sh -c 'rm -r "+dumps+"/*'")

		step(t, "after an exclusive lock there, the dump starts again with replay paused")
		c.suspendADump(t, standby)
		c.inApp(t, "TRUNCATE emptied")
		said := c.awaitDumpsEnd(t, standby)
		assert.Contains(t, said, `Starting "app" again with replay paused`)
		path := regexp.MustCompile(`Dumped the roles and 2 databases to (\S+)`).FindStringSubmatch(said)
		require.NotNil(t, path, said)
		assert.Equal(t, path[1], c.Run(t, standby, "sudo find "+dumps+" -mindepth 1 -maxdepth 1"))
		assert.Equal(t, "f", c.SQL(t, standby, "SELECT pg_is_wal_replay_paused()"))

		step(t, "another server takes the roles, and the tables in parallel")
		assert.Equal(t, c.inApp(t, bothTables)+"|app", c.RunWithInput(t, standby, "sudo -iu postgres sh -e", `
			PATH=/usr/lib/pgkeel/postgresql/bin:$PATH; export PGDATA=/var/tmp/other PGPORT=5433
			{ initdb --no-sync; pg_ctl start --log=$PGDATA/log -o -F -o --listen_addresses=; } >/dev/null
			trap 'pg_ctl stop --silent --mode=immediate; rm -r $PGDATA' EXIT
			psql -Xq -v ON_ERROR_STOP=1 -f `+path[1]+`/roles.sql
			pg_restore --create --jobs=2 --exit-on-error --dbname=postgres `+path[1]+`/app.dump
			psql -XAt app -c "SELECT *, pg_get_userbyid((SELECT relowner FROM pg_class WHERE relname = 'first')) FROM (`+bothTables+`) sums"`))
	})
	c.inApp(t, "DROP TABLE first, second, emptied")
}

// aDumpLacksTheForwardingTables is for a cluster with an admin.
func (c lab) aDumpLacksTheForwardingTables(t *testing.T) {
	require.Equal(t, "t", c.SQL(t, c.WaitHealthy(t).Primary, "\\connect postgres\nSELECT to_regclass('pgkeel.forwarding') IS NOT NULL"))
	made := regexp.MustCompile(`databases to (\S+) on (\w+):`).FindStringSubmatch(c.Run(t, "witness", "sudo pgkeel dump 2>&1"))
	require.NotNil(t, made)
	assert.NotContains(t, c.Run(t, made[2], "sudo pg_restore --list "+made[1]+"/postgres.dump"), " pgkeel ")
}

func (c lab) aDumpAndAVerifyComeOnSchedule(t *testing.T) {
	assert.Contains(t, c.awaitJob(t, "dump").Summary, "Dumped the roles")
	assert.Contains(t, c.awaitJob(t, "verify").Summary, "No damage")
}
