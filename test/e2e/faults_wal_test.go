package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

// walLoss is a way for a node to lose WAL that it had flushed.
// It is prepared while the cluster runs, and strikes once the node is off.
type walLoss func(t *testing.T, c lab, primary, node string, rows *ledger.Ledger) (strike func())

func damagedWAL(t *testing.T, c lab, primary, node string, rows *ledger.Ledger) func() {
	mark := c.markWAL(t, primary, node, rows)
	return func() { c.onDisk(t, node, mark.damage()) }
}

// No checksum covers a page's header.
func damagedPageHeader(t *testing.T, c lab, primary, node string, rows *ledger.Ledger) func() {
	mark := c.markWAL(t, primary, node, rows)
	c.SQL(t, primary, "SELECT pg_logical_emit_message(true, 'filler', repeat('x', 20000))")
	rows.AwaitWrites(t)
	return func() {
		c.onDisk(t, node, mark.script(`printf XXXXXXXX | dd of=$file bs=1 seek=$(((offset / 8192 + 1) * 8192)) conv=notrunc status=none`))
	}
}

func lostTail(t *testing.T, c lab, primary, node string, rows *ledger.Ledger) func() {
	mark := c.markWAL(t, primary, node, rows)
	return func() { c.onDisk(t, node, mark.loseTail()) }
}

func rolledBackDisk(t *testing.T, c lab, _, node string, rows *ledger.Ledger) func() {
	c.snapshot(t, node, rows)
	c.WaitHealthy(t)
	return func() { c.rollBack(t, node) }
}

// blackOut cuts every host's power. The witness goes first, so that the record stays as it is.
func (c lab) blackOut(t *testing.T, before cluster.Status) (powerOn func(nodes ...string)) {
	t.Helper()
	switches := map[string]func(){}
	for _, node := range slices.Concat([]string{"witness", before.Primary}, before.Sync) {
		switches[node] = c.powerOff(t, node)
	}
	return func(nodes ...string) {
		for _, node := range nodes {
			switches[node]()
		}
	}
}

// awaitStandstill requires that a node says that only a human or a missing node can help, and that none has taken over.
func (c lab) awaitStandstill(t *testing.T, before cluster.Status, node string) {
	t.Helper()
	status := c.SeenFrom(node).WaitFor(t, node+" waits, or a node has taken over", func(s cluster.Status) bool {
		return s.Epoch > before.Epoch || says(s, "^"+node+": .*promote --force")
	})
	require.Equal(t, before.Epoch, status.Epoch)
	assert.False(t, status.Writable)
	t.Log(status.Problems)
}

func (c lab) thePrimaryLosesWALAndBootsFirst(loss walLoss) func(*testing.T) {
	return func(t *testing.T) {
		c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
			strike := loss(t, c, before.Primary, before.Primary, rows)
			powerOn := c.blackOut(t, before)
			strike()
			powerOn("witness", before.Primary)
			c.awaitStandstill(t, before, before.Primary)
			powerOn(before.Sync...)
			c.awaitSuccessor(t, before.Primary)
		})
	}
}

func (c lab) thePrimaryLosesWALAndBootsLast(loss walLoss) func(*testing.T) {
	return func(t *testing.T) {
		c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
			strike := loss(t, c, before.Primary, before.Primary, rows)
			powerOn := c.blackOut(t, before)
			strike()
			powerOn("witness")
			powerOn(before.Sync...)
			c.awaitStandstill(t, before, before.Sync[0])
			powerOn(before.Primary)
			c.awaitSuccessor(t, before.Primary)
		})
	}
}

func (c lab) aForcedPrimaryLeavesTheStandbyItsCopy(t *testing.T) {
	before := c.WaitHealthy(t)
	primary, standby := before.Primary, before.Sync[0]
	rows := c.write(t)
	mark := c.markWAL(t, primary, standby, rows)
	powerOn := c.blackOut(t, before)
	lost := c.onDisk(t, primary, mark.read("data"))
	c.onDisk(t, primary, mark.loseTail())
	powerOn("witness", primary)
	c.awaitStandstill(t, before, primary)

	c.Run(t, primary, "sudo pgkeel promote --force --yes")
	rows.AwaitWrites(t)
	powerOn(standby)
	c.requireKept(t, standby, mark, lost)
	assert.NotEmpty(t, rows.Audit(t).Lost)
}

// Nothing tells a primary with an empty sync set of its loss, and it writes other commits at the same positions.
func (c lab) aStandbyKeepsWhatALonePrimaryLost(t *testing.T) {
	before := c.WaitHealthy(t)
	primary, standby := before.Primary, before.Sync[0]
	rows := c.write(t)

	step(t, "%s streams, but %s cannot record that it is synchronous again", standby, primary)
	c.Inject(t, cluster.Isolate, standby)
	heal := undo(t, func() { c.Inject(t, cluster.Heal, standby) })
	c.SeenFrom(primary).WaitFor(t, "the primary goes on alone", func(s cluster.Status) bool { return len(s.Sync) == 0 })
	c.drop(t, primary, "output", "ip daddr "+c.Address("witness")+" tcp dport 5432")
	// The checkpoint for the barrier LSN comes before this, and must not pass the mark.
	const recording = "as the sync set"
	earlier := strings.Count(c.agentLog(t, primary), recording)
	heal()
	cluster.Eventually(t, primary+" tries to write the record", func() error {
		return moreThan(strings.Count(c.agentLog(t, primary), recording), earlier)
	})
	mark := c.markWAL(t, primary, standby, rows)
	standbyOn, primaryOn := c.powerOff(t, standby), c.powerOff(t, primary)
	require.Empty(t, c.Status(t).Sync)
	lost := c.onDisk(t, primary, mark.read("data"))
	c.onDisk(t, primary, mark.loseTail())

	step(t, "%s goes on alone, until it is further than %s", primary, standby)
	primaryOn()
	rows.AwaitWrites(t)
	c.SQL(t, primary, "SELECT pg_logical_emit_message(true, 'filler', repeat('x', 4000000))")
	standbyOn()
	c.requireKept(t, standby, mark, lost)
	assert.NotEmpty(t, rows.Audit(t).Lost)
}

// requireKept requires that the node rejoins, and that an alert leads to a copy with that WAL. It removes the copy.
func (c lab) requireKept(t *testing.T, node string, mark walMark, wal string) {
	t.Helper()
	status := c.WaitFor(t, node+" has rejoined, and has kept its copy", func(s cluster.Status) bool {
		return slices.Contains(s.Sync, node) && alerts(s, "copy_kept")
	})
	t.Log(status.Alerts)
	assert.Equal(t, wal, c.RunWithInput(t, node, "sudo bash -eo pipefail", mark.read(keptCopies+"/*/data")))
	c.removeKeptCopies(t)
}

const keptCopies = dataDisk + "/kept"

// removeKeptCopies does as the runbook says.
func (c lab) removeKeptCopies(t *testing.T) {
	t.Helper()
	for _, node := range c.dataNodes() {
		c.Run(t, node, "sudo sh -c 'rm -rf "+keptCopies+"/*'")
	}
	c.WaitFor(t, "no copy is kept", func(s cluster.Status) bool { return !alerts(s, "copy_kept") })
}

func (c lab) theStandbyLosesWAL(loss walLoss) func(*testing.T) {
	return func(t *testing.T) {
		c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
			standby := before.Sync[0]
			strike := loss(t, c, before.Primary, standby, rows)
			powerOn := c.blackOut(t, before)
			strike()
			powerOn("witness", standby)
			c.awaitStandstill(t, before, standby)
			powerOn(before.Primary)
			assert.Equal(t, before.Epoch, c.WaitHealthy(t).Epoch)
		})
	}
}

func (c lab) theStandbysUnreplayedWALIsDamaged(t *testing.T) {
	for _, restart := range []bool{false, true} {
		c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
			standby := before.Sync[0]
			c.SQL(t, standby, "SELECT pg_wal_replay_pause()")
			c.awaitTrue(t, standby, "pg_get_wal_replay_pause_state() = 'paused'")
			mark := c.markWAL(t, before.Primary, standby, rows)
			c.RunWithInput(t, standby, "sudo env --chdir "+dataDisk+" bash -e", mark.damage())
			primaryOn := c.powerOff(t, before.Primary)
			c.awaitStandstill(t, before, standby)
			if restart {
				step(t, "a reboot makes %s forget how far it had flushed", standby)
				c.powerOff(t, standby)()
				c.awaitStandstill(t, before, standby)
			}
			primaryOn()
			assert.Equal(t, before.Epoch, c.WaitHealthy(t).Epoch)
		})
	}
}

// The standby asks for the whole segment again at its start, and overwrites its sound copy.
func (c lab) aRunningPrimarySendsDamagedWAL(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		standby := before.Sync[0]
		mark := c.markWAL(t, before.Primary, standby, rows)
		c.RunWithInput(t, before.Primary, "sudo env --chdir "+dataDisk+" bash -e",
			mark.script("dd if=/dev/zero of=$file bs=$((offset + 64)) count=1 conv=notrunc status=none"))
		earlier := strings.Count(c.agentLog(t, standby), "clone: done")
		c.Run(t, standby, "sudo systemctl stop pgkeel-postgresql")
		c.awaitLogged(t, standby, "clone: done", earlier+1)

		step(t, "the archive gets past the segment")
		c.awaitBackupAfter(t, before.Jobs["backup"])
		assert.Contains(t, c.Run(t, "witness", "sudo pgkeel drill"), "passed pg_amcheck")
		assert.Equal(t, before.Epoch, c.WaitHealthy(t).Epoch)
	})
}

// pg_rewind learns from the WAL which pages to put back, and would leave these.
func (c lab) aDeposedPrimaryWithDamagedWALRejoins(t *testing.T) {
	const sum = `\connect app` + "\nSELECT count(*), sum(n) FROM rewound"
	c.inApp(t, "CREATE TABLE rewound AS SELECT generate_series(1, 1000) n")
	t.Cleanup(func() { c.inApp(t, "DROP TABLE rewound") })
	var old string
	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		old = before.Primary
		c.SQL(t, old, `\connect app`+"\nCREATE EXTENSION IF NOT EXISTS pg_buffercache; CHECKPOINT")
		rows.AwaitWrites(t)

		step(t, "%s is cut off, deletes rows that no standby hears of, and writes their pages out", old)
		c.Inject(t, cluster.Isolate, old)
		heal := undo(t, func() { c.Inject(t, cluster.Heal, old) })
		unsent := strings.Split(c.SQL(t, old, `\connect app
			SET synchronous_commit = local;
			`+endOfWAL+`
			DELETE FROM rewound;
			SELECT count(*) FROM rewound;
			SELECT bool_and(evicted) FROM pg_buffercache, pg_buffercache_evict(bufferid) result (evicted) WHERE relfilenode = pg_relation_filenode('rewound')`), "\n")
		require.Equal(t, []string{"0", "t"}, unsent[1:])
		powerOn := c.powerOff(t, old)
		heal()
		c.onDisk(t, old, parseMark(unsent[0]).damage())
		c.awaitSuccessor(t, old)
		powerOn()
	})
	assert.Equal(t, "1000|500500", c.SQL(t, old, sum))
}
