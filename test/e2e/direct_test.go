package e2e

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

const whoAndWhere = "SELECT host(inet_client_addr()), current_setting('cluster_name'), pg_is_in_recovery()"

func (c lab) requireDirectLeadsTo(t *testing.T, node string) client {
	t.Helper()
	app := dial(t, c.URI(t, "app", "direct"))
	own, _, err := net.SplitHostPort(app.Conn().LocalAddr().String())
	require.NoError(t, err)
	require.Equal(t, own+"|"+node+"|f", app.do(whoAndWhere))
	return app
}

func (c lab) directIsThePrimaryItself(t *testing.T) {
	// Of two primaries in a row, at least one does not have the address.
	c.requireDirectLeadsTo(t, c.WaitHealthy(t).Primary)
	c.switchOver(t)
	listener, other := c.requireDirectLeadsTo(t, c.WaitHealthy(t).Primary), dial(t, c.URI(t, "app", "direct"))

	assert.Equal(t, "t", listener.do("LISTEN news; SELECT pg_try_advisory_lock(42)"))
	assert.Equal(t, "f", other.do("NOTIFY news; SELECT pg_try_advisory_lock(42)"))
	require.NoError(t, listener.WaitForNotification(t.Context()))

	step(t, "pg_hba.conf judges the client's own address, and not a node's")
	uri, err := url.Parse(c.URI(t, "app", "direct"))
	require.NoError(t, err)
	uri.User = url.UserPassword("repmgr", "any")
	_, err = pgconn.Connect(t.Context(), uri.String())
	require.ErrorContains(t, err, "pg_hba.conf rejects")
	c.Apply(t, cluster.Vars{"allowed_cidrs": []string{"192.0.2.0/24"}})
	_, err = pgconn.Connect(t.Context(), c.URI(t, "app", "direct"))
	require.ErrorContains(t, err, "no pg_hba.conf entry")
	c.Apply(t, cluster.Vars{"allowed_cidrs": nil})
	assert.Equal(t, "1", listener.do("SELECT 1"), "an apply ends no session")
}

func (c lab) directLeavesConnections(t *testing.T) {
	var limit int
	_, err := fmt.Sscan(c.inApp(t, "SHOW pgkeel.max_direct_connections"), &limit)
	require.NoError(t, err)
	for range limit {
		dial(t, c.URI(t, "app", "direct"))
	}
	_, err = pgconn.Connect(t.Context(), c.URI(t, "app", "direct"))
	require.ErrorContains(t, err, "too many direct connections")
	c.awaitProblem(t, "refuses new direct connections")
	for _, endpoint := range []string{"read_write", "balanced"} {
		assert.Equal(t, "1", dial(t, c.URIAs(t, "cdc", "app", endpoint)).do("SELECT 1"))
	}
}

func (c lab) directFollowsAFailover(t *testing.T) {
	// A frozen host still answers TCP, so only a proxy that lives can end the session.
	if c.HoldsAddress(t, c.WaitHealthy(t).Primary) {
		c.switchOver(t)
	}
	old := c.WaitHealthy(t).Primary
	app := c.requireDirectLeadsTo(t, old)
	c.Inject(t, cluster.Freeze, old)
	thaw := undo(t, func() { c.Inject(t, cluster.Thaw, old) })
	_, err := app.try("SELECT 1")
	require.Error(t, err)
	assert.False(t, pgconn.Timeout(err), "the session was left hanging")
	c.requireDirectLeadsTo(t, c.awaitSuccessor(t, old).Primary)
	thaw()
	c.WaitHealthy(t)
}

// A subscription's worker is such a client: it has no time-out for its login.
func (c lab) directLeavesNoLoginHanging(t *testing.T) {
	if c.HoldsAddress(t, c.WaitHealthy(t).Primary) {
		c.switchOver(t)
	}
	old, uri := c.WaitHealthy(t).Primary, c.URI(t, "app", "direct")
	powerOn := c.powerOff(t, old)
	var logins sync.WaitGroup
	var tried int
	for ; c.fromWitness().Status(t).Primary == old; tried++ {
		logins.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			conn, err := pgconn.Connect(ctx, uri)
			if assert.False(t, pgconn.Timeout(err), "a login was left hanging") && err == nil {
				assert.NoError(t, conn.Close(ctx))
			}
		})
		time.Sleep(200 * time.Millisecond)
	}
	logins.Wait()
	assert.Positive(t, tried, "no login met the dead primary")
	powerOn()
	c.WaitHealthy(t)
}

func (c lab) readOnlyTakesNoWrite(t *testing.T) {
	before := c.WaitHealthy(t)
	c.inApp(t, "CREATE TABLE guarded (id int)")
	powerOn := c.powerOff(t, before.Sync[0])
	var reader client
	cluster.Eventually(t, "the primary stands in", func() error {
		conn, err := pgconn.Connect(t.Context(), c.URI(t, "app", "read_only")+"&connect_timeout=2")
		if err != nil {
			return err
		}
		reader = client{conn, t}
		if where, err := reader.try(whoAndWhere); !strings.HasSuffix(where, "|f") {
			return fmt.Errorf("it leads to %q: %w", where, err)
		}
		return nil
	})
	for _, way := range []string{"DISCARD ALL", "SET default_transaction_read_only = off", "BEGIN READ WRITE"} {
		reader.do(way)
		reader.isRefused("INSERT INTO guarded VALUES (1)", "read-only transaction")
	}
	powerOn()
	c.WaitHealthy(t)
}

func (c lab) anUnloggedTableIsEmptied(t *testing.T) {
	require.Equal(t, "1", c.inApp(t, "CREATE UNLOGGED TABLE cache AS SELECT 1 AS id", "SELECT count(*) FROM cache"))
	c.switchOver(t)
	assert.Equal(t, "0", c.inApp(t, "SELECT count(*) FROM cache"))
	assert.Regexp(t, `unlogged table.*emptied by every switchover`, fileInTree(t, "docs/clients.md"))
}
