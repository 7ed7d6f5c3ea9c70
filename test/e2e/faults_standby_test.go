package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

func (c lab) onlyTheReplicationLinkBreaks(t *testing.T) {
	for _, hooks := range [][]string{{"input"}, {"output"}, {"input", "output"}} {
		c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
			step(t, "the primary drops the standbys' packets on %v", hooks)
			var reconnect func()
			for _, hook := range hooks {
				reconnect = c.drop(t, before.Primary, hook, map[string]string{"input": "ip saddr ", "output": "ip daddr "}[hook]+c.addresses(before.Sync...))
			}
			c.WaitFor(t, "the primary goes on alone", func(s cluster.Status) bool { return len(s.Sync) == 0 })
			rows.AwaitWrites(t)
			reconnect()
			assert.Equal(t, before.Epoch, c.WaitHealthy(t).Epoch)
		})
	}
}

func (c lab) aPrimaryThatWentOnAloneIsWaitedFor(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		standbysOn := c.powerOff(t, before.Sync...)
		c.awaitProblem(t, "No standby is synchronous")
		rows.AwaitWrites(t)
		primaryOn := c.powerOff(t, before.Primary)
		standbysOn()
		c.awaitProblem(t, "no standby is known to hold all its commits")
		primaryOn()
		assert.Equal(t, before.Epoch, c.WaitHealthy(t).Epoch)
	})
}

// behindAndAhead lets one of two standbys fall behind, and cuts the primary's power before it can
// drop that one from the sync set: the primary is cut off from the witness too.
func (c lab) behindAndAhead(t *testing.T, before cluster.Status) (behind, ahead string, primaryOn func()) {
	t.Helper()
	behind, ahead = before.Sync[0], before.Sync[1] // among equals, the first would win
	c.drop(t, before.Primary, "output", "ip daddr "+c.Address("witness")+" tcp dport 5432")
	// New connections go first, or the standby would give up on the cut one and stream over another.
	c.drop(t, before.Primary, "input", "ip saddr "+c.Address(behind)+" tcp dport 5432 tcp flags syn")
	c.drop(t, before.Primary, "output", "ip daddr "+c.Address(behind)+" tcp dport "+
		c.SQL(t, before.Primary, "SELECT client_port FROM pg_stat_replication WHERE application_name = '"+behind+"'"))
	loaded := c.SQL(t, before.Primary, `BEGIN; CREATE TABLE IF NOT EXISTS load (n int); INSERT INTO load SELECT generate_series(1, 200000);
		SELECT pg_current_wal_insert_lsn(); COMMIT`)
	require.Equal(t, "t", c.SQL(t, behind, "SELECT pg_last_wal_receive_lsn() < '"+loaded+"'"), "%s is not behind", behind)
	return behind, ahead, c.powerOff(t, before.Primary)
}

func (c lab) theFurthestStandbyIsPromoted(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
		log := c.agentLog(t, before.Sync[0])
		behind, ahead, primaryOn := c.behindAndAhead(t, before)
		assert.Equal(t, ahead, c.awaitSuccessor(t, before.Primary).Primary)
		c.WaitFor(t, behind+" follows", func(s cluster.Status) bool { return slices.Contains(s.Sync, behind) })
		assert.NotRegexp(t, "clone:|rewind:", c.agentLog(t, behind)[len(log):])
		primaryOn()
	})
}

func (c lab) theStandbyThatIsAheadIsWaitedFor(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
		c.Run(t, "witness", "sudo pgkeel pause") // until the second fault is in place
		_, ahead, primaryOn := c.behindAndAhead(t, before)
		// After a power cut it could not vouch for its own disk, and the cluster would wait for the primary.
		c.Inject(t, cluster.Isolate, ahead)
		heal := undo(t, func() { c.Inject(t, cluster.Heal, ahead) })
		c.Run(t, "witness", "sudo pgkeel resume")
		assert.Equal(t, before.Epoch, c.awaitProblem(t, ahead+" may hold commits that no other standby has").Epoch)
		heal()
		assert.Equal(t, ahead, c.awaitSuccessor(t, before.Primary).Primary)
		primaryOn()
	})
}

func (c lab) aStandbyStaysAwayWhileWALPilesUp(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
		standby := before.Sync[0]
		powerOn := c.powerOff(t, standby)
		step(t, "WAL fills the socket to %s, and outruns its slot, while the sender still lives", standby)
		c.pileUpWAL(t, before.Primary)
		c.WaitFor(t, standby+" is dropped", func(s cluster.Status) bool { return !slices.Contains(s.Sync, standby) })
		c.cutFromArchive(t, standby)
		powerOn()
		c.WaitHealthy(t)
		assert.Contains(t, c.agentLog(t, standby), "clone: done")
	})
}

func (c lab) aStandbyThatCannotRecoverIsCloned(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
		standby := before.Sync[0]
		c.Run(t, standby, `sudo sh -c 'echo garbage >/var/lib/pgkeel/data/pg_logical/replorigin_checkpoint && systemctl kill --signal KILL pgkeel-postgresql'`)
		cluster.Eventually(t, standby+" is cloned", func() error {
			_, err := c.SSH(standby, `sudo journalctl --boot --unit pgkeel --grep 'clone: .* recovery keeps failing'`, "")
			return err
		})
	})
}

func (c lab) strictDurabilityBlocksCommits(t *testing.T) {
	c.Apply(t, cluster.Vars{"durability": "strict"})
	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		powerOn := c.powerOff(t, before.Sync...)
		assert.Equal(t, before.Sync, c.awaitProblem(t, "commits are blocked until a standby returns").Sync)
		blocked := rows.Report()
		cluster.Eventually(t, "a commit has gone unanswered", func() error { return moreThan(len(rows.Report().Unknown), len(blocked.Unknown)) })
		assert.Len(t, rows.Report().Acknowledged, len(blocked.Acknowledged))
		powerOn()
		c.WaitHealthy(t)

		step(t, "a switchover waits for the old primary to rejoin, and ends")
		c.switchOver(t)
	})
	c.Apply(t, cluster.Vars{"durability": nil})
}

func moreThan(now, before int) error {
	if now <= before {
		return fmt.Errorf("still %d", now)
	}
	return nil
}
