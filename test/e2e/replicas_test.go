package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

func readReplicas(names ...string) cluster.Vars {
	replicas := cluster.Vars{}
	for _, name := range names {
		replicas[name] = cluster.Vars{}
	}
	return cluster.Vars{"read_replicas": replicas}
}

// readSteadily has clients that stay connected to each of the kept endpoints, and others that log in to read_only and
// balanced for each query. The result stops them, and requires that none has had an error.
func (c lab) readSteadily(t *testing.T, kept ...string) (requireNoError func()) {
	t.Helper()
	const sessions, read = 8, "SELECT pg_sleep(0.05)"
	var clients sync.WaitGroup
	var reads atomic.Int64
	running, stop := context.WithCancel(t.Context())
	repeat := func(what string, query func() error) {
		clients.Go(func() {
			for ; running.Err() == nil; time.Sleep(100 * time.Millisecond) {
				if err := query(); running.Err() == nil && !assert.NoError(t, err, "%s at %s", what, time.Now().Format(time.StampMilli)) {
					return
				}
				reads.Add(1)
			}
		})
	}
	for _, endpoint := range kept {
		for range sessions {
			conn := connectFor(t, c.URI(t, "app", endpoint))
			repeat("a session on "+endpoint, func() error { _, err := conn.Exec(t.Context(), read); return err })
		}
	}
	for _, endpoint := range []string{"read_only", "balanced"} {
		uri := c.URI(t, "app", endpoint)
		repeat("a new client of "+endpoint, func() error {
			conn, err := pgx.Connect(t.Context(), uri)
			if err != nil {
				return err
			}
			_, err = conn.Exec(t.Context(), read)
			return errors.Join(err, conn.Close(t.Context()))
		})
	}
	return undo(t, func() {
		stop()
		clients.Wait()
		t.Logf("%d reads", reads.Load())
		assert.Positive(t, reads.Load())
	})
}

// awaitReadersEverywhere waits until the standbys and those replicas serve both endpoints for reads.
func (c lab) awaitReadersEverywhere(t *testing.T, replicas ...string) {
	t.Helper()
	status := c.Status(t)
	want := slices.Concat(except([]string{"pg1", "pg2", "pg3"}, status.Primary), replicas)
	slices.Sort(want)
	c.awaitReaders(t, "read_only", want...)
	c.awaitReaders(t, "balanced", want...)
}

func (c lab) startsOf(t *testing.T, nodes ...string) (times []string) {
	t.Helper()
	for _, node := range nodes {
		times = append(times, c.SQL(t, node, "SELECT pg_postmaster_start_time()"))
	}
	return times
}

// hasThePrimarysRows compares the tables of the ledgers, which must have stopped, and parts.
func (c lab) hasThePrimarysRows(t *testing.T, replica string) {
	t.Helper()
	const contents = `\connect app
		SELECT format('SELECT %L, count(*), sum(hashtext(t::text)) FROM %I t', tablename, tablename) FROM pg_tables WHERE tablename ~ '^(ledger_|parts$)' ORDER BY 1 \gexec`
	primary := c.WaitHealthy(t).Primary
	cluster.Eventually(t, replica+" has the rows of "+primary, func() error {
		if want, got := c.SQL(t, primary, contents), c.SQL(t, replica, contents); got != want || want == "" {
			return fmt.Errorf("it has\n%s\nand not\n%s", got, want)
		}
		return nil
	})
}

func (c lab) replicasAreAdded(t *testing.T) {
	core := c.Nodes()
	started := c.startsOf(t, core...)

	step(t, "too many for the WAL senders are refused by the plan, and too many for the slots by the nodes")
	c.refusedChange(t, readReplicas("a", "b", "c"), "max_wal_senders to at least 12")
	primary := c.WaitHealthy(t).Primary
	c.SQL(t, primary, "SELECT pg_create_physical_replication_slot('own' || n) FROM generate_series(1, 8) n")
	c.refusedChange(t, readReplicas(replicaOne), "max_replication_slots to at least 11")
	c.SQL(t, primary, "SELECT pg_drop_replication_slot('own' || n) FROM generate_series(1, 8) n")

	c.unnoticed(t, func(before cluster.Status) {
		requireNoError := c.readSteadily(t, "read_only", "balanced")
		c.Apply(t, readReplicas(replicaOne, replicaTwo))
		after := c.Status(t)
		assert.Equal(t, before.Sync, after.Sync)
		for _, name := range []string{replicaOne, replicaTwo} {
			assert.Equal(t, cluster.NodeStatus{Name: name, Role: "replica", State: "streaming"}, after.Node(name))
		}
		c.awaitReadersEverywhere(t, replicaOne, replicaTwo)
		requireNoError()
	})
	assert.Equal(t, started, c.startsOf(t, core...), "a server has restarted")
	c.RequireEmptyPlan(t)

	counts, err := servers(t, c.URI(t, "app", "read_only"), whoServes, 400)
	require.NoError(t, err)
	t.Logf("of 400 reads: %v", counts)
	for server, count := range counts {
		assert.InDelta(t, 100, count, 55, server) // over six standard deviations
	}
}

func (c lab) replicasAreNeverPromoted(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
		assert.Contains(t, c.refused(t, "witness", "sudo pgkeel switchover --to "+replicaOne, ""), "never promoted")

		step(t, "one that is promoted by hand is cloned")
		require.NoError(t, c.promoteInSQL(replicaOne))
		c.awaitTrue(t, replicaOne, "pg_is_in_recovery()")
		c.WaitHealthy(t)

		step(t, "with no standby left, the replicas take the reads, and no commit waits for them")
		powerOnStandbys := c.powerOff(t, before.Sync...)
		c.WaitFor(t, "the sync set is empty", func(s cluster.Status) bool { return s.Writable && len(s.Sync) == 0 })
		c.awaitReaders(t, "read_only", replicaTwo, replicaOne)
		assert.Equal(t, "async\nasync", c.SQL(t, before.Primary, "SELECT sync_state FROM pg_stat_replication WHERE application_name !~ '^pg'"))

		step(t, "nor does one take over from the primary")
		powerOnPrimary := c.powerOff(t, before.Primary)
		c.fromWitness().awaitProblem(t, before.Primary+" does not answer")
		assert.Contains(t, c.refused(t, replicaOne, "sudo pgkeel promote --force", ""), "never promoted")
		powerOnPrimary()
		powerOnStandbys()
		assert.Equal(t, before.Epoch, c.WaitHealthy(t).Epoch)
	})
	c.hasThePrimarysRows(t, replicaOne)
}

func (c lab) aSlowReplicaDelaysNothing(t *testing.T) {
	c.unnoticed(t, func(before cluster.Status) {
		step(t, "%s stops replaying", replicaOne)
		replay := c.stallReplay(t, replicaOne)
		c.awaitReadersEverywhere(t, replicaTwo)
		assert.Contains(t, c.WaitHealthy(t).Warnings, replicaOne+" is behind in replay: it serves no reads.")
		replay()
		c.awaitReadersEverywhere(t, replicaOne, replicaTwo)

		// It goes on answering, so no time-out ends its sender.
		step(t, "%s receives only a trickle, and has a backlog of minutes when the primary stops", replicaOne)
		speedUp := c.drop(t, replicaOne, "input", "tcp sport 5432 meta length gt 500 limit rate over 100 kbytes/second")
		c.SQL(t, before.Primary, "SELECT count(pg_logical_emit_message(true, 'test', repeat('x', 1000000))) FROM generate_series(1, 40)")
		c.awaitDropped(t, replicaOne)
		const backlog = "EXISTS (SELECT FROM pg_stat_replication WHERE application_name = '" + replicaOne + "' AND pg_current_wal_lsn() - flush_lsn > 30e6)"
		c.awaitTrue(t, before.Primary, backlog)
		c.Run(t, "witness", "sudo pgkeel switchover")
		c.awaitSuccessor(t, before.Primary)
		c.WaitFor(t, "the old primary is a standby", func(s cluster.Status) bool { return slices.Contains(s.Sync, before.Primary) })
		assert.NotContains(t, c.agentLog(t, before.Primary), "becomes an immediate one")
		assert.NotContains(t, c.Run(t, before.Primary, "sudo journalctl --boot --unit pgkeel-postgresql"), "due to replication timeout")
		speedUp()
	})
	c.hasThePrimarysRows(t, replicaOne)
	c.hasThePrimarysRows(t, replicaTwo)
}

func (c lab) aReplicaIsAheadOfTheNextPrimary(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		powerOnReplica := c.powerOff(t, replicaTwo)
		c.awaitProblem(t, replicaTwo+" does not answer")
		rows.AwaitWrites(t)

		// Without the witness, the primary cannot drop its standbys.
		step(t, "only %s gets the last WAL", replicaOne)
		c.drop(t, before.Primary, "output", "ip daddr "+c.addresses(append([]string{"witness"}, before.Sync...)...))
		c.SQL(t, before.Primary, "SET synchronous_commit = local; CREATE TABLE only_on_the_replica ()")
		const isAhead = "to_regclass('only_on_the_replica') IS NOT NULL"
		c.awaitTrue(t, replicaOne, isAhead)

		step(t, "it still sees the old primary, and the failover goes ahead")
		c.fromWitness().awaitSuccessor(t, before.Primary)
		c.powerOff(t, before.Primary)()
		rows.AwaitWrites(t)
		c.awaitTrue(t, replicaOne, "NOT "+isAhead)
		assert.Contains(t, c.agentLog(t, replicaOne), "rewind: this node has replayed WAL that the primary never had")
		powerOnReplica()
	})
	c.hasThePrimarysRows(t, replicaOne)
	c.hasThePrimarysRows(t, replicaTwo)
	c.awaitReadersEverywhere(t, replicaOne, replicaTwo)
}

func (c lab) aDeadReplicaDelaysNoRestart(t *testing.T) {
	c.underWrites(t, func(cluster.Status, *ledger.Ledger) {
		powerOn := c.powerOff(t, replicaTwo)
		c.Apply(t, settings(cluster.Vars{"max_connections": 220}))
		assert.Contains(t, c.ApplyOutput, "the read replica "+replicaTwo+" did not take the configuration")
		for _, node := range []string{"pg1", "pg2", "pg3", replicaOne} {
			assert.Equal(t, "220", c.SQL(t, node, "SHOW max_connections"), node)
		}
		powerOn()
		c.awaitTrue(t, replicaTwo, "current_setting('max_connections') = '220'")
	})
	c.hasThePrimarysRows(t, replicaTwo)
}

func (c lab) aBrokenReplicaFailsNoApply(t *testing.T) {
	c.underWrites(t, func(cluster.Status, *ledger.Ledger) {
		reconnect := c.drop(t, replicaOne, "output", "tcp dport 5432")
		c.WaitFor(t, "it is disconnected", func(s cluster.Status) bool { return s.Node(replicaOne).State == "disconnected" })
		c.Apply(t, settings(cluster.Vars{"max_connections": 220, "work_mem": "5MB"}))
		assert.Contains(t, c.ApplyOutput, "The apply does not wait for the read replica "+replicaOne)
		c.awaitLogged(t, "witness", "event replica_lost: The read replica "+replicaOne, 1)
		reconnect()
		c.awaitLogged(t, "witness", "event replica_restored: The read replica "+replicaOne, 1)
	})
	c.hasThePrimarysRows(t, replicaOne)
}

// Two are broken, so that one still is whichever disk grows first.
func (c lab) disksGrowDespiteBrokenReplicas(t *testing.T) {
	c.underWrites(t, func(cluster.Status, *ledger.Ledger) {
		c.WaitFor(t, "the full one does not stream", func(s cluster.Status) bool {
			c.takeAllSpace(t, replicaOne)
			c.SQL(t, s.Primary, "SELECT pg_switch_wal()")
			return s.Node(replicaOne).State != "streaming"
		})
		powerOn := c.powerOff(t, replicaTwo)
		c.Apply(t, cluster.Vars{"machine": cluster.Vars{"disk_gb": 6}})
		assert.Contains(t, c.ApplyOutput, "The apply does not wait for the read replica")
		powerOn() // the apply has done so, but the harness does not know
	})
	c.hasThePrimarysRows(t, replicaOne)
	c.hasThePrimarysRows(t, replicaTwo)
}

func (c lab) aReplicaIsRepaired(t *testing.T) {
	parts := c.makeParts(t)
	c.hasThePrimarysRows(t, replicaOne)
	c.SQL(t, replicaOne, "CHECKPOINT")
	c.flipABit(t, replicaOne, parts.file, 3)
	assert.Contains(t, c.refused(t, "witness", "sudo pgkeel verify", ""), replicaOne+": database app, table public.parts, block 3")
	assert.Contains(t, c.Run(t, "witness", "sudo pgkeel repair 2>&1"), "No damage in")
	c.hasThePrimarysRows(t, replicaOne)
}

func (c lab) replicasGoDownGently(t *testing.T) {
	c.underWrites(t, func(cluster.Status, *ledger.Ledger) {
		c.awaitReadersEverywhere(t, replicaOne, replicaTwo)
		requireNoError := c.readSteadily(t, "read_only")

		step(t, "%s shuts down, as it does when it is removed on AWS", replicaOne)
		c.Run(t, replicaOne, "sudo systemd-run --on-active=1 systemctl poweroff")
		c.awaitProblem(t, replicaOne+" does not answer")
		c.powerOff(t, replicaOne)()
		c.WaitHealthy(t)

		step(t, "%s gets a larger machine", replicaTwo)
		boots := c.boots(t)
		c.SetVars(t, cluster.Vars{"read_replicas": cluster.Vars{replicaOne: cluster.Vars{}, replicaTwo: cluster.Vars{"memory_mb": 2048}}})
		c.Roll(t)
		assert.Equal(t, "512MB", c.SQL(t, replicaTwo, "SHOW shared_buffers"))
		for node, boot := range c.boots(t) {
			assert.Equal(t, node == replicaTwo, boot != boots[node], node)
		}
		requireNoError()
	})
}

func (c lab) replicasAreRemoved(t *testing.T) {
	c.awaitReadersEverywhere(t, replicaOne, replicaTwo)
	staying := except(c.Nodes(), replicaTwo)
	started := c.startsOf(t, staying...)

	step(t, "a destroy that is refused leaves them at work")
	output, err := c.TryDestroy(t)
	require.Error(t, err)
	assert.Contains(t, output, "deletion_protection is on")
	assert.True(t, c.Status(t).Healthy)

	c.unnoticed(t, func(cluster.Status) {
		requireNoError := c.readSteadily(t, "read_only")
		c.Apply(t, readReplicas(replicaOne))
		assert.Contains(t, c.ApplyOutput, replicaTwo+" is drained")
		c.awaitReadersEverywhere(t, replicaOne)
		requireNoError()
	})
	assert.Equal(t, started, c.startsOf(t, staying...), "a server has restarted")

	step(t, "the last is removed while it is dead")
	c.underWrites(t, func(cluster.Status, *ledger.Ledger) {
		c.Inject(t, cluster.PowerOff, replicaOne)
		c.Apply(t, readReplicas())
	})
	c.awaitReadersEverywhere(t)
	c.awaitTrue(t, c.Status(t).Primary, "count(*) = 2 FROM pg_replication_slots")
	for _, node := range c.Nodes() {
		assert.Equal(t, strings.Join(c.Nodes(), "\n"), c.SQL(t, node, `\c repmgr`+"\nSELECT node_name FROM repmgr.nodes ORDER BY 1"), node)
	}
	c.RequireEmptyPlan(t)
}
