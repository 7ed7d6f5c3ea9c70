// Package scenario holds the test bodies that every platform must pass.
package scenario

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

// LosePrimary takes a healthy cluster of any topology through one failover and the rejoin, under writes.
func LosePrimary(t *testing.T, c *cluster.Cluster, justBefore func(primary string)) {
	t.Helper()
	before := waitWhole(t, c)
	old := before.Primary

	t.Log("a client writes numbered rows through the endpoint")
	rows := ledger.Start(t, c.URI(t, "app", "read_write"))

	justBefore(old)
	t.Logf("the primary, %s, loses power", old)
	c.Inject(t, cluster.PowerOff, old)
	t.Cleanup(func() { c.Inject(t, cluster.PowerOn, old) })

	t.Logf("writes resume, on one of %v", before.Sync)
	rows.AwaitWrites(t)
	t.Logf("write outage: %.2f s", rows.Report().LongestGap.Seconds())
	after := c.WaitFor(t, "a member of the sync set is the primary", func(s cluster.Status) bool {
		return slices.Contains(before.Sync, s.Primary)
	})
	successor := after.Primary
	require.Greater(t, after.Epoch, before.Epoch)
	require.False(t, after.Healthy, "a cluster with a node down is not healthy")
	roles := repmgrRoles(c, successor)
	roles[old] = "standby - failed"
	repmgrShows(t, c, successor, roles)

	directLeadsTo(t, c, successor)

	t.Log("Terraform sees nothing to change")
	c.RequireEmptyPlan(t)

	t.Logf("%s gets its power back, and rejoins as a synchronous standby", old)
	c.Inject(t, cluster.PowerOn, old)
	rejoined := waitWhole(t, c)
	require.Equal(t, successor, rejoined.Primary)
	require.Contains(t, rejoined.Sync, old)
	require.Equal(t, cluster.NodeStatus{Name: old, Role: "standby", State: "streaming"}, rejoined.Node(old))
	require.Equal(t, "t", c.SQL(t, old, "SELECT pg_is_in_recovery()"))
	for _, node := range c.Nodes() {
		repmgrShows(t, c, node, repmgrRoles(c, successor))
	}

	t.Log("every acknowledged row is there")
	rows.AwaitWrites(t)
	rows.RequireIntact(t)
	t.Log(rows.Report())
}

func directLeadsTo(t *testing.T, c *cluster.Cluster, primary string) {
	t.Helper()
	cluster.Eventually(t, "direct leads to "+primary+", which sees the client's own address", func() error {
		conn, err := pgx.Connect(t.Context(), c.URI(t, "app", "direct")+"&connect_timeout=30")
		if err != nil {
			return err
		}
		defer conn.Close(t.Context())
		own, _, _ := net.SplitHostPort(conn.PgConn().Conn().LocalAddr().String()) // a TCP address has both
		var seen string
		err = conn.QueryRow(t.Context(), "SELECT current_setting('cluster_name') || ' ' || host(inet_client_addr())").Scan(&seen)
		if err == nil && seen != primary+" "+own {
			err = fmt.Errorf("it is %s", seen)
		}
		return err
	})
}

// waitWhole waits until the sync set holds every node but the primary and the witness.
func waitWhole(t *testing.T, c *cluster.Cluster) cluster.Status {
	t.Helper()
	return c.WaitFor(t, "the cluster is healthy and every standby is synchronous", func(s cluster.Status) bool {
		return s.Healthy && len(s.Sync) == len(c.Nodes())-2
	})
}

// repmgrRoles returns what repmgr shows of a healthy cluster.
func repmgrRoles(c *cluster.Cluster, primary string) map[string]string {
	roles := map[string]string{}
	for _, node := range c.Nodes() {
		roles[node] = "standby running"
	}
	roles[primary], roles["witness"] = "primary * running", "witness * running"
	return roles
}

// repmgrShows waits until `repmgr cluster show` on a node gives each node the wanted role and status.
func repmgrShows(t *testing.T, c *cluster.Cluster, node string, want map[string]string) {
	t.Helper()
	cluster.Eventually(t, fmt.Sprintf("repmgr on %s shows %v", node, want), func() error {
		// It exits with an error while a node is down.
		table, _ := c.SSH(node, "sudo -iu postgres repmgr cluster show 2>&1", "")
		got := map[string]string{}
		for line := range strings.Lines(table) {
			if cells := strings.Split(line, "|"); len(cells) > 4 && strings.TrimSpace(cells[0]) != "ID" {
				got[strings.TrimSpace(cells[1])] = strings.Join(strings.Fields(cells[2]+cells[3]), " ")
			}
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("it shows\n%s", table)
		}
		return nil
	})
}
