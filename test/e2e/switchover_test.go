package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

// steady writes through the endpoint with no deadline, and stops at its first error.
type steady struct {
	pauses chan time.Duration
	failed chan error
}

func (c lab) writeSteadily(t *testing.T) steady {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), c.URI(t, "app", "read_write"))
	require.NoError(t, err)
	_, err = conn.Exec(t.Context(), "CREATE TABLE IF NOT EXISTS steady ()")
	require.NoError(t, err)
	s := steady{make(chan time.Duration), make(chan error, 1)}
	stopped := make(chan struct{})
	t.Cleanup(func() { <-stopped })
	go func() {
		defer close(stopped)
		defer conn.Close(t.Context())
		for longest := time.Duration(0); ; time.Sleep(10 * time.Millisecond) {
			began := time.Now()
			if _, err := conn.Exec(t.Context(), "INSERT INTO steady DEFAULT VALUES"); err != nil {
				s.failed <- err
				return
			}
			longest = max(longest, time.Since(began))
			select {
			case s.pauses <- longest:
				longest = 0
			default:
			}
		}
	}()
	return s
}

// longestPause returns the slowest write since the last call, and fails if any write has.
func (s steady) longestPause(t *testing.T) time.Duration {
	t.Helper()
	select {
	case pause := <-s.pauses:
		return pause.Round(10 * time.Millisecond)
	case err := <-s.failed:
		t.Fatalf("a client saw an error: %v", err)
		return 0
	}
}

func (c lab) aSwitchoverGivesNoError(t *testing.T) {
	c.unnoticed(t, func(before cluster.Status) {
		target := before.Sync[0]
		assert.Contains(t, c.Run(t, "witness", "sudo pgkeel switchover --to "+target), target+" is the primary")
		after := c.WaitHealthy(t)
		assert.Equal(t, []any{target, before.Epoch + 1}, []any{after.Primary, after.Epoch})
	})
}

func (c lab) aSwitchoverLeavesLittleToPad(t *testing.T) {
	const segmentSize = 16 << 20
	primary := c.WaitHealthy(t).Primary
	c.SQL(t, primary, "SELECT pg_logical_emit_message(true, 'filler', ''), pg_switch_wal()")
	from := c.SQL(t, primary, "SELECT pg_logical_emit_message(true, 'filler', '')")
	timeline := c.SQL(t, primary, fmt.Sprintf("SELECT timeline_id FROM pg_split_walfile_name(pg_walfile_name('%s'))", from))
	c.switchOver(t)

	// pg_waldump ends with an error where the timeline does.
	successor := c.WaitHealthy(t).Primary
	padding := c.Run(t, successor, fmt.Sprintf(`sudo /usr/lib/pgkeel/postgresql/bin/pg_waldump --path %spg_wal --timeline %s --start %s --rmgr XLOG |
		grep -oP -m1 'lsn: \K[^,]+(?=.*desc: SWITCH)'`, dataDirectory, timeline, from))
	assert.Equal(t, "t", c.SQL(t, successor, fmt.Sprintf("SELECT file_offset > 0.9 * %d FROM pg_walfile_name_offset('%s')", segmentSize, strings.TrimSpace(padding))), padding)
}

func (c lab) tenSwitchoversGiveNoError(t *testing.T) {
	c.WaitHealthy(t)
	uri := c.URI(t, "app", "read_write")
	output, err := c.Pgbench(uri, "--initialize --quiet")
	require.NoError(t, err, output)

	// pgbench cannot be told to stop, so it runs in rounds. Each spans several switchovers.
	done, result := make(chan struct{}), make(chan error, 1)
	stop := undo(t, func() {
		close(done)
		require.NoError(t, <-result, output)
	})
	go func() {
		for {
			// A client that is held while it prepares blocks its thread, so another there could not end its transaction.
			output, err = c.Pgbench(uri, "--client=4 --jobs=4 --rate=100 --time=15 --protocol=prepared")
			select {
			case <-done:
			default:
				if err == nil {
					continue
				}
			}
			result <- err
			return
		}
	}()

	client := c.writeSteadily(t)
	var pauses []time.Duration
	for round := range 10 {
		before := c.WaitHealthy(t)
		target := before.Sync[round%len(before.Sync)]
		client.longestPause(t)
		assert.Contains(t, c.Run(t, c.Nodes()[round%len(c.Nodes())], "sudo pgkeel switchover --to "+target), target+" is the primary")
		assert.Equal(t, target, c.WaitHealthy(t).Primary)
		pauses = append(pauses, client.longestPause(t))
	}
	stop()
	assert.Contains(t, output, "number of failed transactions: 0 ")
	slices.Sort(pauses)
	t.Logf("switchover pauses, sorted: %v", pauses)
}

func (c lab) aSwitchoverBacksOut(t *testing.T) {
	before := c.WaitHealthy(t)

	step(t, "unfit targets are refused, and so is a user without sudo")
	for command, why := range map[string]string{
		"sudo pgkeel switchover --to witness":           "no data node",
		"sudo pgkeel switchover --to " + before.Primary: "primary already",
		"pgkeel switchover":                             "sudo",
	} {
		assert.Contains(t, c.refused(t, "witness", command, ""), why)
	}

	step(t, "a transaction that stays open calls the switchover off, and no client sees an error")
	client := c.writeSteadily(t)
	conn, err := pgx.Connect(t.Context(), c.URI(t, "app", "read_write"))
	require.NoError(t, err)
	defer conn.Close(t.Context())
	require.NoError(t, pgx.BeginFunc(t.Context(), conn, func(tx pgx.Tx) error {
		_, err := tx.Exec(t.Context(), "INSERT INTO steady DEFAULT VALUES")
		assert.Contains(t, c.refused(t, "witness", "sudo pgkeel switchover", ""), "did not end in time")
		return err
	}))
	client.longestPause(t)
	assert.Equal(t, before.Epoch, c.WaitHealthy(t).Epoch)
}

func (c lab) aPauseHoldsFailover(t *testing.T) {
	for pause, resume := range map[string]string{
		"sudo pgkeel pause":                      "sudo pgkeel resume",
		"sudo -iu postgres repmgr service pause": "sudo -iu postgres repmgr service unpause || true", // it fails for the node that is off
	} {
		c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
			step(t, "after `%s` the primary loses power, and the cluster waits", pause)
			c.Run(t, "witness", pause)
			c.awaitProblem(t, "Failover is paused")
			powerOn := c.powerOff(t, before.Primary)
			assert.Equal(t, before.Epoch, c.awaitProblem(t, "is lost, and failover is paused").Epoch)

			c.Run(t, "witness", resume)
			c.awaitSuccessor(t, before.Primary)
			powerOn()
			c.WaitFor(t, "the old primary is back", func(s cluster.Status) bool { return s.Node(before.Primary).State == "streaming" })
			c.Run(t, "witness", resume)
		})
	}
}

func (c lab) aForcedPromotionIsTheWayOut(t *testing.T) {
	before := c.WaitHealthy(t)
	standby := before.Sync[0]
	assert.Contains(t, c.refused(t, standby, "sudo pgkeel promote --force --yes", ""), "use `pgkeel switchover`")

	step(t, "the primary goes on alone and dies; the standby returns, and waits")
	rows := ledger.Start(t, c.URI(t, "app", "read_write"))
	standbysOn := c.powerOff(t, before.Sync...)
	c.awaitProblem(t, "No standby is synchronous")
	rows.AwaitWrites(t)
	primaryOn := c.powerOff(t, before.Primary)
	standbysOn()
	c.awaitProblem(t, standby+": "+before.Primary+" is lost, and no standby is known to hold all its commits")

	step(t, "the command says what may be lost, and does nothing unless confirmed")
	warning := c.refused(t, standby, "sudo pgkeel promote --force", "yes\n")
	assert.Contains(t, warning, "has probably acknowledged commits without it")
	assert.Contains(t, warning, "nothing was changed")
	assert.Equal(t, before.Epoch, c.Status(t).Epoch)

	name := c.Run(t, standby, "pgkeel status --json | grep '\"cluster\"' | cut -d '\"' -f 4")
	assert.Contains(t, c.RunWithInput(t, standby, "sudo pgkeel promote --force", name+"\n"), standby+" is the primary")
	rows.AwaitWrites(t)

	step(t, "the old primary is cloned again, and the loss that was foretold is real")
	primaryOn()
	assert.Equal(t, standby, c.WaitHealthy(t).Primary)
	assert.Contains(t, c.agentLog(t, before.Primary), "clone: this node's data predates a forced promotion")
	assert.NotEmpty(t, rows.Audit(t).Lost)
}

func (c lab) oldHabitsAreSafe(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
		standby := before.Sync[0]
		const repmgr = "sudo -iu postgres repmgr "

		step(t, "repmgr's switchover changes nothing")
		assert.Contains(t, c.refused(t, standby, repmgr+"standby switchover", ""), "pgkeel switchover")
		assert.Equal(t, before.Epoch, c.WaitHealthy(t).Epoch)

		step(t, "nor does its promote, also when the standby cannot see the primary")
		c.refused(t, standby, repmgr+"standby promote", "")
		reconnect := c.drop(t, standby, "output", "ip daddr "+c.Address(before.Primary)+" tcp dport 5432")
		assert.Contains(t, c.refused(t, standby, repmgr+"standby promote --force", ""), "pgkeel promote --force")
		c.awaitDropped(t, standby)
		reconnect()
		assert.Equal(t, before.Epoch, c.WaitHealthy(t).Epoch)

		step(t, "a standby that is promoted in SQL acknowledges nothing, and is cloned again")
		c.SQL(t, standby, "SELECT pg_promote(wait => false)")
		cluster.Eventually(t, standby+" is cloned", func() error {
			_, err := c.SSH(standby, "sudo journalctl --boot --unit pgkeel --grep 'clone: .* behind the record'", "")
			return err
		})
		assert.Equal(t, before.Epoch, c.WaitHealthy(t).Epoch)
	})
}
