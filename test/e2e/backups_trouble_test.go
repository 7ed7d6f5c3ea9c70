package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

func TestBackupsThroughTrouble(t *testing.T) {
	c := lab{cluster.Running(t)}
	if c.Cluster == nil {
		c.Cluster = cluster.Start(t, cluster.Options{Vars: patient(nil)})
		assert.Contains(t, c.ApplyOutput, "Warning: Check block assertion failed")
		assert.Contains(t, c.ApplyOutput, `check "backups_are_encrypted"`)
	}
	c.awaitJob(t, "backup")
	c.inApp(t, "DROP TABLE IF EXISTS orders", createOrders, addOrders)
	t.Run("the status says that they are not encrypted", func(t *testing.T) {
		assert.Contains(t, strings.Join(c.WaitHealthy(t).Warnings, " "), "The backups are not encrypted")
	})
	t.Run("two versions of pgBackRest work together", c.twoVersionsOfPgBackRestWorkTogether)
	t.Run("a backup waits for a long backlog", c.aBackupWaitsForALongBacklog)
	t.Run("WAL waits for the witness's disk", c.walWaitsForTheWitness)
	t.Run("WAL that waits holds up no DROP DATABASE", c.waitingWALHoldsUpNoDrop)
	t.Run("no backup builds on a damaged one", c.noBackupBuildsOnADamagedOne)
	t.Run("a drill restores tablespaces beside the standby's", c.aDrillRestoresTablespaces)
	t.Run("old stanzas expire", c.oldStanzasExpire)
	t.Run("a lower retention frees a full disk", c.aLowerRetentionFreesAFullDisk)
}

func (c lab) twoVersionsOfPgBackRestWorkTogether(t *testing.T) {
	primary := c.WaitHealthy(t).Primary
	c.RunWithInput(t, "witness", "sudo sh -e", `
		version=$(pgbackrest version | cut -d ' ' -f 2)
		LC_ALL=C sed --in-place=.real "s/$(echo "$version" | sed 's/[.]/[.]/g')/9${version#?}/g" /usr/bin/pgbackrest`)
	defer c.Run(t, "witness", "sudo mv /usr/bin/pgbackrest.real /usr/bin/pgbackrest")
	require.Contains(t, c.refused(t, primary, "sudo -iu postgres pgbackrest --repo1-host-cmd=/usr/bin/pgbackrest repo-ls", ""), "is the same version")

	assert.Contains(t, c.Run(t, "witness", "sudo pgkeel backup"), "The differential backup")
	assert.Contains(t, c.Run(t, "witness", "sudo pgkeel drill"), "passed pg_amcheck")
}

// pgBackRest alone gives up on a segment after a minute.
func (c lab) aBackupWaitsForALongBacklog(t *testing.T) {
	primary := c.WaitHealthy(t).Primary
	archiver := c.SQL(t, primary, "SELECT pid FROM pg_stat_activity WHERE backend_type = 'archiver'")
	c.RunWithInput(t, primary, "sudo sh -e", fmt.Sprintf(`
		kill -STOP %s
		systemd-run --unit slow --collect -p 'ExecStopPost=kill -CONT %[1]s' sh -c '
			while sleep 5; do kill -CONT %[1]s; sleep 0.05; kill -STOP %[1]s; done'`, archiver))
	defer c.Run(t, primary, "sudo systemctl stop slow")
	c.finishSegments(t, primary, 14)

	assert.Regexp(t, `(?s)archive its backlog of 1\d segments.*The differential backup`, c.Run(t, "witness", "sudo pgkeel backup 2>&1"))
	assert.Greater(t, c.WaitFor(t, "the backup is told of", func(s cluster.Status) bool { return s.Jobs["backup"].Seconds > 30 }).Jobs["backup"].Seconds, 60.0, "the backlog was short")
}

func (c lab) walWaitsForTheWitness(t *testing.T) {
	primary := c.WaitHealthy(t).Primary
	awaitTimeout := func(want string) {
		cluster.Eventually(t, "archive_timeout is "+want, func() error {
			if got := c.SQL(t, primary, "SHOW archive_timeout"); got != want {
				return fmt.Errorf("it is %s", got)
			}
			return nil
		})
	}
	powerOn := c.powerOff(t, "witness")
	c.finishSegments(t, primary, 2)
	assert.Contains(t, c.refused(t, primary, "sudo pgkeel backup", ""), "The repository is on its disk")

	step(t, "segments that are nearly empty do not use up the room for waiting WAL")
	awaitTimeout("0")
	powerOn()
	awaitTimeout("1min")

	step(t, "the archive has no gap")
	c.WaitHealthy(t)
	c.awaitNoBackup(t)
	c.Run(t, "witness", "sudo pgkeel backup --wal")
	assert.Contains(t, c.Run(t, "witness", "sudo pgkeel drill"), "passed pg_amcheck")
}

func (c lab) waitingWALHoldsUpNoDrop(t *testing.T) {
	const dropped = "NOT EXISTS (SELECT FROM pg_database WHERE datname = 'brief')"
	before := c.WaitHealthy(t)
	c.SQL(t, before.Primary, "CREATE DATABASE brief")
	unlock := c.lockRepository(t)
	c.finishSegments(t, before.Primary, 1)
	c.awaitProblem(t, before.Primary+" cannot archive its WAL")
	for _, node := range c.dataNodes() {
		c.awaitTrue(t, node, "wait_event = 'ArchiveCommand' FROM pg_stat_activity WHERE backend_type = 'archiver'")
	}
	c.SQL(t, before.Primary, "SET statement_timeout = '1min'; DROP DATABASE brief")
	c.awaitTrue(t, before.Sync[0], dropped)
	unlock()
	c.WaitHealthy(t)
}

// awaitNoBackup lets one that the agent has started end.
func (c lab) awaitNoBackup(t *testing.T) {
	t.Helper()
	c.Run(t, "witness", "while systemctl is-active --quiet pgkeel-job@backup; do sleep 0.2; done")
}

func (c lab) noBackupBuildsOnADamagedOne(t *testing.T) {
	c.WaitHealthy(t)
	c.Run(t, "witness", "sudo find "+repository+" -path '*F/bundle/1' -delete")
	assert.Contains(t, c.refused(t, "witness", "sudo pgkeel drill", ""), "missing or damaged")
	c.fromWitness().WaitFor(t, "the witness has heard of the drill", func(s cluster.Status) bool { return alerts(s, "drill_failed") })

	assert.Contains(t, c.Run(t, "witness", "sudo pgkeel backup"), "The full backup")
	c.WaitFor(t, "a drill has passed unasked", func(s cluster.Status) bool { return strings.Contains(s.Jobs["drill"].Summary, "passed pg_amcheck") })
}

func (c lab) createTablespace(t *testing.T, name string) {
	t.Helper()
	for _, node := range c.dataNodes() {
		c.Run(t, node, "sudo -u postgres mkdir -m 700 /var/lib/pgkeel/"+name)
	}
	c.SQL(t, c.WaitHealthy(t).Primary, fmt.Sprintf("CREATE TABLESPACE %s OWNER app LOCATION '/var/lib/pgkeel/%[1]s'", name))
}

func (c lab) aDrillRestoresTablespaces(t *testing.T) {
	standby := c.WaitHealthy(t).Sync[0]
	c.createTablespace(t, "extra")
	c.inApp(t, "ALTER TABLE orders SET TABLESPACE extra")
	c.Run(t, "witness", "sudo pgkeel backup --wal")

	step(t, "the WAL that makes it would lead to the standby's own directory")
	assert.Regexp(t, `(?s)another is taken first.*passed pg_amcheck`, c.Run(t, "witness", "sudo pgkeel drill 2>&1"))

	step(t, "a drill replays changes to it, and none of them into the standby's files")
	c.SQL(t, standby, "SELECT pg_wal_replay_pause(); CHECKPOINT")
	resume := undo(t, func() { c.SQL(t, standby, "SELECT pg_wal_replay_resume()") })
	c.SQL(t, c.Status(t).Primary, "\\connect app\nCREATE TABLE only_in_the_drill TABLESPACE extra AS TABLE orders")
	const files = "sudo find /var/lib/pgkeel/extra -type f -name '*[0-9]' | sort"
	before := c.Run(t, standby, files)
	c.Run(t, "witness", "sudo pgkeel backup --wal")
	output := c.Run(t, standby, "sudo pgkeel drill 2>&1")
	assert.Contains(t, output, "passed pg_amcheck")
	assert.NotContains(t, output, "another is taken first")
	assert.Equal(t, before, c.Run(t, standby, files))
	resume()
	cluster.Eventually(t, "the standby's own replay adds a file", func() error {
		if c.Run(t, standby, files) == before {
			return fmt.Errorf("it has %s", before)
		}
		return nil
	})
}
