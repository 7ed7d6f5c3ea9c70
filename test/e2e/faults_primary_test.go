package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

func (c lab) thePrimaryCrashes(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
		// A forgotten pause must not block the failover.
		assert.Equal(t, "t", c.SQL(t, before.Sync[0], "SELECT pg_is_wal_replay_paused() FROM pg_wal_replay_pause()"))
		c.kill(t, before.Primary, "pgkeel-postgresql")
		c.awaitSuccessor(t, before.Primary)
	})
}

func (c lab) thePrimaryIsCutOff(t *testing.T) { c.awayAndBack(t, cluster.Isolate, cluster.Heal) }

func (c lab) thePrimaryIsFrozen(t *testing.T) { c.awayAndBack(t, cluster.Freeze, cluster.Thaw) }

// awayAndBack brings a primary back that never stopped, with its clients' sessions still open.
func (c lab) awayAndBack(t *testing.T, fault, cure cluster.Fault) {
	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		c.Inject(t, fault, before.Primary)
		back := undo(t, func() { c.Inject(t, cure, before.Primary) })
		c.awaitSuccessor(t, before.Primary)
		rows.AwaitWrites(t)
		back()
	})
}

func (c lab) theOldPrimaryRewinds(t *testing.T) {
	old := c.bootAfterFailover(t, func(string) {})
	assert.Contains(t, c.agentLog(t, old), "rewind: done")
	assert.NotContains(t, c.agentLog(t, old), "clone:")
}

func (c lab) theOldPrimaryClonesWhenItsWALIsGone(t *testing.T) {
	first := c.WaitHealthy(t).Primary
	old := c.bootAfterFailover(t, func(primary string) {
		c.pileUpWAL(t, primary)
		c.cutFromArchive(t, first)
	})
	assert.Contains(t, c.agentLog(t, old), "clone: done")
}

func (c lab) bootAfterFailover(t *testing.T, meanwhile func(primary string)) (old string) {
	c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
		old = before.Primary
		powerOn := c.powerOff(t, old)
		meanwhile(c.awaitSuccessor(t, old).Primary)
		powerOn()
	})
	server := c.Run(t, old, "sudo journalctl --boot --unit pgkeel-postgresql --output cat")
	assert.Contains(t, server, "ready to accept read-only connections")
	assert.NotContains(t, server, "ready to accept connections", "it never opens for writes")
	return old
}

// pileUpWAL writes twice what these clusters keep for a standby, and requires that it was let go.
func (c lab) pileUpWAL(t *testing.T, primary string) {
	t.Helper()
	first, _, _ := strings.Cut(c.SQL(t, primary, `SELECT pg_walfile_name(pg_current_wal_lsn()); SET synchronous_commit = local;
		SELECT 'SELECT pg_logical_emit_message(true, ''filler'', ''''), pg_switch_wal()' FROM generate_series(1, 12) \gexec
		CHECKPOINT`), "\n")
	cluster.Eventually(t, "the archive has taken it, and the primary has let it go", func() error {
		if oldest := c.SQL(t, primary, "CHECKPOINT; SELECT min(name) FROM pg_ls_waldir() WHERE name !~ 'history|partial|backup'"); oldest <= first {
			return fmt.Errorf("it still has %s", oldest)
		}
		return nil
	})
}

func (c lab) theOldPrimaryReturnsDuringAPromotion(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		standby := before.Sync[0]
		step(t, "%s stops replaying, so a promotion gets no further than the fence", standby)
		startup := c.SQL(t, standby, "SELECT pid FROM pg_stat_activity WHERE backend_type = 'startup'")
		replay := c.hold(t, standby, startup)
		c.Inject(t, cluster.Isolate, before.Primary)
		heal := undo(t, func() { c.Inject(t, cluster.Heal, before.Primary) })
		c.WaitFor(t, standby+" is fenced", func(s cluster.Status) bool { return s.Node(standby).State == "fenced" })

		heal()
		replay()
		rows.AwaitWrites(t)
	})
}

func (c lab) thePrimaryReturnsBlank(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
		c.wipe(t, before.Primary)
		c.awaitSuccessor(t, before.Primary)
		c.WaitHealthy(t)
		assert.Contains(t, c.agentLog(t, before.Primary), "clone: done")
		assert.NotContains(t, c.agentLog(t, before.Primary), "initialize")
	})
}

func (c lab) thePrimarysDiskFills(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		earlier := rows.Report().Unacknowledged()
		fill := func() { c.takeAllSpace(t, before.Primary) }
		fill()
		free := undo(t, func() { c.Run(t, before.Primary, "sudo rm "+filler) })
		c.awaitProblem(t, before.Primary+": cannot rely on the data disk: it is 100 % full")

		step(t, "writes fail while it is full, and the role moves once at most")
		cluster.Eventually(t, "a write has failed", func() error { fill(); return moreThan(rows.Report().Unacknowledged(), earlier) })
		free()
		assert.LessOrEqual(t, c.WaitHealthy(t).Epoch, before.Epoch+1)
	})
}

func (c lab) thePrimarysDiskHangs(t *testing.T) { c.hangThePrimarysDisk(t, "witness") }

// The checker has to be able to fail. Here a superuser takes away what keeps the promises.
func (c lab) theLedgerSeesBrokenPromises(t *testing.T) {
	before := c.WaitHealthy(t)
	old := before.Primary
	c.SQL(t, old, "ALTER ROLE app SET synchronous_commit = local")
	t.Cleanup(func() {
		// The pooler's connections would carry the setting into later tests.
		c.SQL(t, c.WaitHealthy(t).Primary, `ALTER ROLE app RESET synchronous_commit;
			SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE usename = 'app'`)
	})
	rows := c.write(t)
	rows.AwaitWrites(t)

	step(t, "%s has no agent to stop it, waits for no standby, and is cut off from the other nodes", old)
	c.Run(t, old, "sudo systemctl stop pgkeel pgkeel-keepalived")
	start := undo(t, func() { c.Run(t, old, "sudo systemctl start pgkeel") })
	reconnect := c.drop(t, old, "output", "ip daddr "+c.addresses(except(c.Nodes(), old)...))
	rows.AwaitWritesOn(t, c.awaitSuccessor(t, old).Primary)
	rows.AwaitWritesOn(t, old)
	rows.AwaitWrites(t)
	reconnect()
	start()
	c.WaitHealthy(t)

	findings := rows.Audit(t)
	assert.NotEmpty(t, findings.Lost)
	assert.NotEmpty(t, findings.Rivals)
}
