package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

// tableIn makes a tablespace and a table of that name, with 1000 rows, until the test ends.
func (c lab) tableIn(t *testing.T, name, location string) {
	t.Helper()
	for _, node := range c.dataNodes() {
		c.RunWithInput(t, node, `read -r location; sudo -u postgres mkdir -p -m 700 "$location"`, location+"\n")
	}
	c.SQL(t, c.WaitHealthy(t).Primary, tableInTablespace(name, location))
	t.Cleanup(func() { c.SQL(t, c.WaitHealthy(t).Primary, dropTablespace(name)) })
}

func tableInTablespace(name, location string) string {
	return fmt.Sprintf(`SET synchronous_commit = local; CREATE TABLESPACE %[1]s LOCATION $$%s$$;
		CREATE TABLE %[1]s TABLESPACE %[1]s AS SELECT generate_series(1, 1000) n; CHECKPOINT`, name, location)
}

func dropTablespace(name string) string {
	return fmt.Sprintf("DROP TABLE %s; DROP TABLESPACE %[1]s", name)
}

// hasTables requires the tables of tableIn on a standby, each where the primary has it.
func (c lab) hasTables(t *testing.T, standby string, names ...string) {
	t.Helper()
	for _, name := range names {
		assert.Equal(t, "1000", c.SQL(t, standby, "SELECT count(*) FROM "+name))
	}
	const locations = "SELECT pg_tablespace_location(oid) FROM pg_tablespace ORDER BY oid"
	assert.Equal(t, c.SQL(t, c.Status(t).Primary, locations), c.SQL(t, standby, locations))
}

// cutFromArchive makes the repository hang for that node alone.
func (c lab) cutFromArchive(t *testing.T, node string) {
	t.Helper()
	c.drop(t, "witness", "input", "ip saddr "+c.Address(node)+" tcp dport 22")
}

func (c lab) awaitLogged(t *testing.T, node, words string, times int) {
	t.Helper()
	cluster.Eventually(t, node+" has logged "+words, func() error {
		log, err := c.SSH(node, "sudo journalctl --boot --unit pgkeel --output cat", "")
		if err != nil {
			return err
		}
		return moreThan(strings.Count(log, words), times-1)
	})
}

// fillDisk takes up the node's data disk to that share.
func (c lab) fillDisk(t *testing.T, node string, percent int) (free func()) {
	t.Helper()
	c.Run(t, node, fmt.Sprintf(`sudo fallocate /var/lib/pgkeel/filler \
		--length "$(df -B1 --output=used,avail /var/lib/pgkeel | awk 'END { printf "%%d", ($1 + $2) * %d / 100 - $1 }')" && sync`, percent))
	return undo(t, func() { c.Run(t, node, "sudo rm /var/lib/pgkeel/filler") })
}

// holdNextClone suspends the node's next pg_basebackup, once that has begun to write.
func (c lab) holdNextClone(t *testing.T, node string) (awaitHeld func() (pid string)) {
	t.Helper()
	c.RunWithInput(t, node, "sudo bash -e", `systemd-run --unit hold-clone --collect --expand-environment no --nice -15 bash -c '
		until [[ -d /var/lib/pgkeel/cloning && -e /var/lib/pgkeel/data/backup_label ]]; do sleep 0.005; done
		systemctl kill --signal STOP pgkeel-clone'`)
	t.Cleanup(func() { _, _ = c.SSH(node, "sudo systemctl stop hold-clone", "") })
	return func() (pid string) {
		t.Helper()
		cluster.Eventually(t, "the clone of "+node+" is held", func() error {
			pids, err := c.running(node, "pgkeel-clone")
			if err == nil {
				pid = pids[0]
			}
			return err
		})
		c.awaitState(t, node, pid, suspended)
		return pid
	}
}

func (c lab) aStandbyFetchesWAL(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
		standby := before.Sync[0]
		powerOn := c.powerOff(t, standby)
		c.awaitProblem(t, "No standby is synchronous")

		step(t, "a tablespace is made meanwhile, and the archive gets the history of a timeline that the primary never had")
		c.Run(t, before.Primary, "sudo -u postgres mkdir -p /var/lib/pgkeel/late")
		c.SQL(t, before.Primary, tableInTablespace("late", "/var/lib/pgkeel/late"))
		stray := c.SQL(t, before.Primary, `SELECT upper(lpad(to_hex(timeline_id + 1), 8, '0')) || '.history' FROM pg_control_checkpoint()`)
		c.RunWithInput(t, before.Primary, `sudo -u postgres sh -c 'cat >/tmp/`+stray+` &&
			pgbackrest --stanza=$(pgbackrest repo-ls backup) --pg1-path=/var/lib/pgkeel/data archive-push /tmp/`+stray+`'`,
			c.SQL(t, before.Primary, `SELECT concat_ws(E'\t', timeline_id, checkpoint_lsn, 'stray') FROM pg_control_checkpoint()`)+"\n")
		defer c.Run(t, "witness", "sudo find /var/lib/pgkeel-backup -name "+stray+" -delete")
		c.pileUpWAL(t, before.Primary)
		c.pileUpWAL(t, before.Primary)

		powerOn()
		c.WaitHealthy(t)
		assert.Contains(t, c.agentLog(t, standby), "from the archive")
		assert.NotRegexp(t, "clone:|rewind:", c.agentLog(t, standby))
		assert.Empty(t, c.SQL(t, standby, "SHOW restore_command"))
		c.hasTables(t, standby, "fast", "late")
		c.SQL(t, before.Primary, dropTablespace("late"))
	})
}

func (c lab) aStandbyClonesWhenTheArchiveHangs(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
		standby := before.Sync[0]
		powerOn := c.powerOff(t, standby)
		c.pileUpWAL(t, before.Primary)
		c.cutFromArchive(t, standby)
		powerOn()
		c.awaitDropped(t, "witness")
		c.awaitLogged(t, standby, "clone: done", 1)
	})
}

func (c lab) aRewindFetchesWAL(t *testing.T) {
	old := c.WaitHealthy(t).Primary
	step(t, "the old primary lacks the WAL of its last checkpoint, and the new one lacks all since")
	c.underWrites(t, func(cluster.Status, *ledger.Ledger) {
		powerOn := c.powerOff(t, old)
		primary := c.awaitSuccessor(t, old).Primary
		c.Run(t, primary, "sudo -u postgres mkdir -p /var/lib/pgkeel/later")
		c.SQL(t, primary, tableInTablespace("later", "/var/lib/pgkeel/later"))
		c.pileUpWAL(t, primary)
		powerOn()
	})
	assert.Regexp(t, "(?s)from the archive.*rewind: done", c.agentLog(t, old))
	assert.NotContains(t, c.agentLog(t, old), "clone:")
	c.hasTables(t, old, "fast", "later")
	c.SQL(t, c.Status(t).Primary, dropTablespace("later"))
}

func (c lab) damagedDataIsSetAside(t *testing.T) {
	c.tableIn(t, "at_the_top", "/var/lib/pgkeel")
	c.tableIn(t, "inside", "/var/lib/pgkeel/data/it is=inside")
	c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
		standby := before.Sync[0]
		for _, file := range []string{"pg_logical/replorigin_checkpoint", "pg_logical/replorigin_checkpoint"} {
			clones := strings.Count(c.agentLog(t, standby), "clone: done")
			c.Run(t, standby, `sudo sh -c 'systemctl kill --signal STOP pgkeel-postgresql && echo garbage >`+dataDirectory+file+` &&
				systemctl kill --signal KILL pgkeel-postgresql'`)
			c.awaitLogged(t, standby, "clone: done", clones+1)
			c.WaitHealthy(t)
			c.hasTables(t, standby, "fast", "at_the_top", "inside")
			assert.Equal(t, "garbage", c.Run(t, standby, "sudo sh -c 'cat /var/lib/pgkeel/damaged/*-data/data/"+file+"'"), "only the latest stays")
		}

		step(t, "it goes when the room is needed")
		free := c.fillDisk(t, standby, 86)
		c.awaitLogged(t, standby, "since the data disk is short of free space", 1)
		free()
	})
}

func (c lab) aCrowdedNodeClonesOnce(t *testing.T) {
	before := c.WaitHealthy(t)
	standby := before.Sync[0]
	c.SQL(t, before.Primary, "CREATE TABLE bulk AS SELECT repeat('x', 1000) FROM generate_series(1, 250000); CHECKPOINT")
	defer c.SQL(t, before.Primary, "DROP TABLE bulk")
	c.underWrites(t, func(cluster.Status, *ledger.Ledger) {
		step(t, "the standby has no room for a second copy, nor for the WAL that it lacks")
		c.SQL(t, standby, "CHECKPOINT")
		c.fillDisk(t, standby, 89)
		require.Equal(t, "no room", c.Run(t, standby, `sudo sh -c 'test $(du -sk `+dataDirectory+`base | cut -f1) -gt $(df --output=avail /var/lib/pgkeel | tail -1) && echo no room'`))
		powerOn := c.powerOff(t, standby)
		c.pileUpWAL(t, before.Primary)
		powerOn()
		c.awaitRunning(t, standby, "pgkeel")
		awaitHeld := c.holdNextClone(t, standby)
		c.awaitLogged(t, standby, "too little free space", 1)

		step(t, "the agent restarts in the middle, as it does for a new spec")
		copier := awaitHeld()
		c.Run(t, standby, "sudo systemctl restart pgkeel")
		c.awaitLogged(t, standby, "taking up the clone", 1)
		require.Equal(t, []string{copier}, c.awaitRunning(t, standby, "pgkeel-clone"))
		c.Run(t, standby, "sudo systemctl kill --signal CONT pgkeel-clone")
		c.WaitHealthy(t)
		assert.Equal(t, "1", c.Run(t, standby, "sudo journalctl --boot --unit pgkeel-clone | grep -c Started"))
		assert.Empty(t, c.Run(t, standby, "sudo find /var/lib/pgkeel -maxdepth 2 -name '*-data' -o -name 'data.*'"), "an outdated copy goes")
		c.hasTables(t, standby, "fast")
	})
}
