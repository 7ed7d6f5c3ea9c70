package e2e

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

const whoServes = "SELECT current_setting('cluster_name')"

// servers counts who answers a query, each time on a fresh connection.
func servers(t *testing.T, uri, sql string, reads int) (map[string]int, error) {
	t.Helper()
	config, err := pgx.ParseConfig(uri)
	require.NoError(t, err)
	const clients = 2
	var mutex sync.Mutex
	var running sync.WaitGroup
	counts := map[string]int{}
	for range clients {
		running.Go(func() {
			for range reads / clients {
				node, failure := tryQuery(t, config, sql)
				mutex.Lock()
				if counts[node]++; failure != nil {
					err = failure
				}
				mutex.Unlock()
				if failure != nil {
					return
				}
			}
		})
	}
	running.Wait()
	return counts, err
}

// awaitReaders waits until those nodes, and no others, serve an endpoint's reads.
func (c lab) awaitReaders(t *testing.T, endpoint string, want ...string) {
	t.Helper()
	uri := c.URI(t, "app", endpoint)
	cluster.Eventually(t, fmt.Sprintf("%v serve the reads of %s", want, endpoint), func() error {
		counts, err := servers(t, uri, whoServes, 20)
		if got := slices.Sorted(maps.Keys(counts)); err == nil && !slices.Equal(got, want) {
			return fmt.Errorf("%v serve them", got)
		}
		return err
	})
}

func (c lab) readsSpreadOverTheReplicas(t *testing.T) {
	status := c.WaitHealthy(t)
	c.awaitReaders(t, "balanced", status.Sync...)
	uri := c.URI(t, "app", "balanced")

	total := map[string]int{}
	for _, sql := range []string{whoServes, "  \n\t" + whoServes, "sElEcT current_setting('cluster_name')", "/* a report */ " + whoServes, "-- a report\n" + whoServes} {
		counts, err := servers(t, uri, sql, 200)
		require.NoError(t, err)
		assert.ElementsMatch(t, status.Sync, slices.Collect(maps.Keys(counts)), "%q", sql)
		for node, count := range counts {
			total[node] += count
		}
	}
	t.Logf("of 1,000 reads: %v", total)
	for _, replica := range status.Sync {
		assert.InDelta(t, 500, total[replica], 100, replica) // over six standard deviations
	}

	step(t, "a write reaches the primary, and the session then reads from there")
	conn, err := pgx.Connect(t.Context(), uri)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), "CREATE TABLE written_through_pgpool ()")
	require.NoError(t, err)
	var node string
	require.NoError(t, conn.QueryRow(t.Context(), whoServes).Scan(&node))
	assert.Equal(t, status.Primary, node)
}

func (c lab) readOnlySpreadsOverTheStandbys(t *testing.T) {
	status := c.WaitHealthy(t)
	c.awaitReaders(t, "read_only", status.Sync...)
	uri := c.URI(t, "app", "read_only")
	counts, err := servers(t, uri, whoServes, 400)
	require.NoError(t, err)
	t.Logf("of 400 reads: %v", counts)
	for _, standby := range status.Sync {
		assert.InDelta(t, 200, counts[standby], 65, standby) // over six standard deviations
	}

	step(t, "a cancel request finds its query, whichever process it comes to")
	c.cancelsWork(t, uri)
}

func (c lab) pgbenchRunsThroughBothPoolers(t *testing.T) {
	for _, endpoint := range []string{"read_write", "balanced"} {
		for _, options := range []string{"--initialize --quiet", "-c4 -t50 --protocol=simple", "-c4 -t50 --protocol=prepared"} {
			output, err := c.Pgbench(c.URI(t, "app", endpoint), options)
			require.NoError(t, err, "%s through %s:\n%s", options, endpoint, output)
			assert.Regexp(t, `done in|actually processed: 200/200`, output)
		}
	}
}

func (c lab) readOnlyReachesAStandby(t *testing.T) {
	status := c.WaitHealthy(t)
	uri := c.URI(t, "app", "read_only")
	config, err := pgx.ParseConfig(uri)
	require.NoError(t, err)
	awaitStandby := func() {
		cluster.Eventually(t, "a standby serves read_only", func() error {
			node, err := tryQuery(t, config, whoServes)
			if err == nil && !slices.Contains(status.Sync, node) {
				return fmt.Errorf("%s serves it", node)
			}
			return err
		})
	}
	awaitStandby()

	step(t, "with no standby, the primary stands in and refuses writes by this way")
	powerOn := c.powerOff(t, status.Sync...)
	c.awaitReaders(t, "read_only", status.Primary)
	_, err = tryQuery(t, config, "CREATE TABLE written_through_read_only ()")
	require.ErrorContains(t, err, "read-only transaction")

	powerOn()
	c.WaitHealthy(t)
	awaitStandby()
}

func (c lab) unfitReplicasLeaveTheRotation(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
		lagging, other := before.Sync[0], before.Sync[1]

		step(t, "%s stops replaying, so it gets no reads and is no target for a switchover", lagging)
		c.SQL(t, lagging, "SELECT pg_wal_replay_pause()")
		replay := undo(t, func() { c.SQL(t, lagging, "SELECT pg_wal_replay_resume()") })
		c.awaitReaders(t, "balanced", other)
		c.awaitReaders(t, "read_only", other)
		assert.Contains(t, c.refused(t, "witness", "sudo pgkeel switchover --to "+lagging, ""), "behind in replay")

		step(t, "%s dies too, so the primary serves the reads", other)
		powerOn := c.powerOff(t, other)
		c.awaitReaders(t, "balanced", before.Primary)

		step(t, "pgpool starts while %s is down", other)
		for _, node := range except(c.Nodes(), other) {
			c.kill(t, node, "pgkeel-pgpool")
		}
		for _, node := range except(c.Nodes(), other) {
			c.awaitRunning(t, node, "pgkeel-pgpool")
		}
		c.awaitReaders(t, "balanced", before.Primary)

		step(t, "both come back by themselves")
		replay()
		powerOn()
		c.awaitReaders(t, "balanced", before.Sync...)
	})
}

func (c lab) bothPoolersFollowAFailover(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		balanced := ledger.Start(t, c.URI(t, "app", "balanced"))
		powerOn := c.powerOff(t, before.Primary)
		rows.AwaitWrites(t)
		balanced.AwaitWrites(t)
		t.Logf("write outage: %.2f s through read_write, %.2f s through balanced",
			rows.Report().LongestGap.Seconds(), balanced.Report().LongestGap.Seconds())

		step(t, "the weights follow, and the old primary serves reads once it is back")
		primary := c.awaitSuccessor(t, before.Primary).Primary
		c.awaitReaders(t, "balanced", except(before.Sync, primary)...)
		powerOn()
		c.awaitReaders(t, "balanced", except(c.dataNodes(), primary)...)
		balanced.RequireIntact(t)
	})
}

func (c lab) awkwardLoginsWorkThroughPgpool(t *testing.T) {
	config, err := pgx.ParseConfig(c.URI(t, awkwardDatabase, "balanced") + "&require_auth=scram-sha-256")
	require.NoError(t, err)
	const whoAndHow = "SELECT current_user || ' over TLS: ' || ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
	for role, password := range map[string]string{awkwardOwner: awkwardPassword, readerRole: readerPassword} {
		config.User, config.Password = role, password
		got, err := tryQuery(t, config, whoAndHow)
		require.NoError(t, err)
		assert.Equal(t, role+" over TLS: true", got)
	}

	step(t, "a wrong password is refused, and so is a connection without TLS")
	wrong, plain := config.Copy(), config.Copy()
	wrong.Password, plain.TLSConfig = "wrong", nil
	for _, config := range []*pgx.ConnConfig{wrong, plain} {
		_, err = tryQuery(t, config, whoAndHow)
		requireRefusal(t, err)
	}
}
