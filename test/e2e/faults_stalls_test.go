package e2e

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

func (c lab) thePrimarysDiskHangsUnderTheAddress(t *testing.T) {
	c.hangThePrimarysDisk(t, c.WaitHealthy(t).Primary)
}

func (c lab) hangThePrimarysDisk(t *testing.T, holder string) {
	c.moveAddress(t, holder)
	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		rows.AwaitWritesOn(t, before.Primary)
		thaw := c.hang(t, before.Primary, dataDisk)
		hung := time.Now()
		assert.Contains(t, c.refused(t, before.Sync[0], "sudo pgkeel switchover", ""), "no switchover")
		assert.False(t, c.fromWitness().awaitSuccessor(t, before.Primary).Healthy)
		rows.AwaitWrites(t)
		assert.Zero(t, rows.AcknowledgedSince(hung, before.Primary), "commits that the primary acknowledged without its disk")
		thaw()
		assert.Equal(t, before.Epoch+1, c.fromWitness().WaitHealthy(t).Epoch)
	})
}

func (c lab) theStandbysDiskHangs(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		thaw := c.hang(t, before.Sync[0], dataDisk)
		assert.False(t, c.awaitDrop(t, before.Sync[0]).Healthy)
		rows.AwaitWrites(t)
		thaw()
		assert.Equal(t, before.Epoch, c.fromWitness().WaitHealthy(t).Epoch)
	})
}

// awaitDrop waits until the standby has left the sync set.
func (c lab) awaitDrop(t *testing.T, standby string) cluster.Status {
	t.Helper()
	return c.fromWitness().WaitFor(t, standby+" is dropped", func(s cluster.Status) bool { return !slices.Contains(s.Sync, standby) })
}

func (c lab) thePrimarysDiskTurnsReadOnly(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		c.moveAddress(t, before.Primary)
		reboot := c.makeReadOnly(t, before.Primary)
		c.fromWitness().awaitSuccessor(t, before.Primary)
		rows.AwaitWrites(t)
		reboot()
	})
}

// The node with the read-only disk cannot store the new record, and goes on answering with the old one.
func (c lab) aNodeInAnOldEpochHoldsNoFailoverUp(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		reboot := c.makeReadOnly(t, before.Primary)
		second := c.fromWitness().WaitFor(t, "another node serves, with a synchronous standby", func(s cluster.Status) bool {
			return s.Primary != before.Primary && len(s.Sync) > 0
		})
		rows.AwaitWrites(t)
		powerOn := c.powerOff(t, second.Primary)
		assert.Equal(t, second.Sync[0], c.fromWitness().awaitSuccessor(t, second.Primary).Primary)
		rows.AwaitWrites(t)
		powerOn()
		reboot()
	})
}

const endSleep = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"

// blockReplay leaves a query on the standby whose lock keeps it from replaying. ended returns that query's error.
func (c lab) blockReplay(t *testing.T, before cluster.Status) (ended func() error) {
	t.Helper()
	standby := before.Sync[0]
	require.Equal(t, "-1", c.SQL(t, standby, "SHOW max_standby_streaming_delay"))
	c.inApp(t, "DROP TABLE IF EXISTS locked", "CREATE TABLE locked AS SELECT 1 n")
	c.awaitTrue(t, standby, "pg_last_wal_replay_lsn() >= '"+c.SQL(t, before.Primary, "SELECT pg_current_wal_flush_lsn()")+"'")

	conn, err := pgx.Connect(t.Context(), c.NodeURI(t, standby))
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = c.SSH(standby, "sudo -iu postgres psql -X", endSleep) })
	// The query is sent, and its answer is left to come.
	query := conn.PgConn().Exec(context.WithoutCancel(t.Context()), "SELECT pg_sleep(600) FROM locked")
	c.awaitTrue(t, standby, "count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
	c.SQL(t, before.Primary, "\\connect app\nSET synchronous_commit = on; ALTER TABLE locked ADD added int")
	c.awaitTrue(t, standby, "wait_event_type = 'Lock' FROM pg_stat_activity WHERE backend_type = 'startup'")
	return query.Close
}

func (c lab) aQueryHoldsNoPromotionUp(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
		ended := c.blockReplay(t, before)
		powerOn := c.powerOff(t, before.Primary)
		c.awaitSuccessor(t, before.Primary)
		assert.Error(t, ended(), "the query that held replay up ran to its end")
		powerOn()
	})
}

func (c lab) writableMeansThatCommitsSucceed(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		require.Equal(t, "remote_apply", c.SQL(t, before.Primary, "SHOW synchronous_commit"))
		c.blockReplay(t, before)
		blocked := rows.Report()
		cluster.Eventually(t, "a commit has gone unanswered", func() error { return moreThan(len(rows.Report().Unknown), len(blocked.Unknown)) })
		for _, node := range c.Nodes() {
			status := c.SeenFrom(node).WaitFor(t, node+" says that the cluster takes no writes", func(s cluster.Status) bool { return !s.Writable })
			assert.False(t, status.Healthy)
		}
		t.Log(c.Status(t).Problems)
		c.SQL(t, before.Sync[0], endSleep)
		rows.AwaitWrites(t)
		assert.Equal(t, before.Epoch, c.WaitFor(t, "it takes writes again", func(s cluster.Status) bool { return s.Writable }).Epoch)
	})
}

func (c lab) theTargetOfASwitchoverLosesPower(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		step(t, "a suspended process keeps %s in its shutdown until the target is off", before.Primary)
		c.moveAddress(t, "witness")
		_, resume := c.suspend(t, before.Primary, launcher)
		command := make(chan string, 1)
		go func() {
			output, _ := c.SSH("witness", "sudo pgkeel switchover 2>&1", "") // the output tells
			command <- output
		}()
		c.awaitShutdown(t, before.Primary)
		powerOn := c.powerOff(t, before.Sync[0])
		// A login that never goes on, as that of a host that died in the middle of it.
		silent, err := new(net.Dialer).DialContext(t.Context(), "tcp", c.Address(before.Primary)+":5432")
		require.NoError(t, err)
		defer silent.Close()
		resume()

		assert.Contains(t, <-command, before.Sync[0]+" went silent")
		rows.AwaitWrites(t)
		powerOn()
		assert.Equal(t, before.Epoch, c.WaitHealthy(t).Epoch)
	})
}

func (c lab) aShutdownThatHangsIsEnded(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		earlier, awaitEnd := c.stuckShutdowns(t, before.Primary), c.blockShutdown(t, before.Primary)
		c.Run(t, "witness", "sudo pgkeel switchover")
		rows.AwaitWrites(t)
		c.awaitStuckShutdown(t, before.Primary, earlier)
		awaitEnd()
	})
}

func (c lab) aShutdownByHandThatHangsIsEnded(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
		standby := before.Sync[0]
		earlier, awaitEnd := c.stuckShutdowns(t, standby), c.blockShutdown(t, standby)
		c.Run(t, standby, "sudo -iu postgres /usr/lib/pgkeel/postgresql/bin/pg_ctl stop --no-wait --pgdata "+dataDirectory)
		c.awaitStuckShutdown(t, standby, earlier)
		awaitEnd()
	})
}

func (c lab) theAgentDiesInAShutdownThatHangs(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		awaitEnd := c.blockShutdown(t, before.Primary)
		command := make(chan struct{})
		go func() {
			defer close(command)
			_, _ = c.SSH("witness", "sudo pgkeel switchover", "") // it may end as a failover
		}()
		c.awaitShutdown(t, before.Primary)
		c.kill(t, before.Primary, "pgkeel")
		awaitEnd()
		<-command
		rows.AwaitWrites(t)
	})
}

// blockShutdown opens a session that waits for a program, and so heeds no fast shutdown.
func (c lab) blockShutdown(t *testing.T, node string) (awaitEnd func()) {
	t.Helper()
	session := make(chan error, 1)
	go func() {
		_, err := c.SSH(node, "sudo -iu postgres psql -X -v ON_ERROR_STOP=1", `COPY (SELECT) TO PROGRAM 'trap "" INT TERM; sleep 600'`)
		session <- err
	}()
	const program = "pgrep --exact --full 'sleep 600'"
	await := func(what, command string) {
		cluster.Eventually(t, what, func() error {
			_, err := c.SSH(node, command, "")
			return err
		})
	}
	await("the program runs", program)
	return func() {
		await("the program has ended", "! "+program)
		assert.Error(t, <-session)
	}
}

func (c lab) stuckShutdowns(t *testing.T, node string) int {
	t.Helper()
	return len(regexp.MustCompile("shutdown has stood still.*COPY").FindAllString(c.agentLog(t, node), -1))
}

func (c lab) awaitStuckShutdown(t *testing.T, node string, earlier int) {
	t.Helper()
	cluster.Eventually(t, node+" has logged what held its shutdown up", func() error { return moreThan(c.stuckShutdowns(t, node), earlier) })
}

func (c lab) awaitShutdown(t *testing.T, node string) {
	t.Helper()
	cluster.Eventually(t, node+" is shutting down", func() error {
		_, err := c.SSH(node, "sudo grep -q ^stopping "+dataDirectory+"postmaster.pid", "")
		return err
	})
}

// Open sessions go on working, and only a new login shows the fault.
func (c lab) thePostmasterIsSuspended(t *testing.T) {
	for _, role := range roles {
		t.Run(role, func(t *testing.T) {
			c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
				node := nodeWith(before, role)
				pid, _ := c.suspend(t, node, postmaster)
				cluster.Eventually(t, "the suspended postmaster is gone", func() error {
					_, err := c.SSH(node, "! ps -p "+pid, "")
					return err
				})
				c.awaitTrue(t, node, "true")
				if role != "primary" {
					assert.Equal(t, before.Epoch, c.WaitHealthy(t).Epoch)
				}
			})
		})
	}
}

func (c lab) aStandbyThatDoesNotReplayHoldsNoFailoverUp(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		stalled, other := before.Sync[0], before.Sync[1]
		resume := c.stallReplay(t, stalled)
		assert.False(t, c.awaitDrop(t, stalled).Healthy)
		powerOn := c.powerOff(t, before.Primary)
		assert.Equal(t, other, c.awaitSuccessor(t, before.Primary).Primary)
		rows.AwaitWrites(t)
		resume()
		powerOn()
	})
}

// Each of them still confirms commits, and would hold a promotion up.
func (c lab) unfitStandbysLeaveTheSyncSet(t *testing.T) {
	t.Run("a silent agent", func(t *testing.T) {
		c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
			standby := before.Sync[0]
			c.Run(t, standby, "sudo systemctl stop pgkeel")
			start := undo(t, func() { c.Run(t, standby, "sudo systemctl start pgkeel") })
			assert.Equal(t, before.Sync[1:], c.awaitDrop(t, standby).Sync)
			rows.AwaitWrites(t)
			start()
		})
	})
	t.Run("no login", func(t *testing.T) {
		c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
			standby := before.Sync[0]
			// Its own agent would restart the server, and may be done before the drop is on record.
			allow := c.refuseStops(t, standby)
			pid, resume := c.suspend(t, standby, postmaster)
			assert.Equal(t, before.Sync[1:], c.awaitDrop(t, standby).Sync)
			assert.Contains(t, c.Run(t, standby, "ps -o args= --ppid "+pid), "walreceiver streaming")
			rows.AwaitWrites(t)
			allow()
			resume()
		})
	})
}

// A local cluster has no load balancer. Its nodes hand keepalived the answer that the health check would give.
func (c lab) aNodeThatOnlyClientsReachFailsItsHealthCheck(t *testing.T) {
	for _, role := range roles {
		t.Run(role, func(t *testing.T) {
			c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
				const check = "sudo cat /run/pgkeel/routes-well"
				node := nodeWith(before, role)
				c.moveAddress(t, node)
				require.Equal(t, "1", c.Run(t, node, check))
				peers := c.addresses(except(c.Nodes(), node)...)
				c.drop(t, node, "input", "ip saddr "+peers)
				reconnect := c.drop(t, node, "output", "ip daddr "+peers)
				cluster.Eventually(t, node+" fails the check, and gives the address up", func() error {
					if passes, holds := c.Run(t, node, check) == "1", c.HoldsAddress(t, node); passes || holds {
						return fmt.Errorf("it passes: %t, it holds the address: %t", passes, holds)
					}
					return nil
				})
				awaitSteadyWrites(t, rows)
				reconnect()
			})
		})
	}
}
