package e2e

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

// unnoticed is underWrites for a change that must cost no machine, and give no error through
// read_write: neither to a session that stays open, nor to a client that logs in for each query.
func (c lab) unnoticed(t *testing.T, change func(before cluster.Status)) {
	t.Helper()
	c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
		boots := c.boots(t)
		staying, logins := c.writeSteadily(t), c.logInSteadily(t)
		change(before)
		t.Logf("the slowest write took %s", staying.longestPause(t))
		require.NoError(t, logins())
		for node, now := range c.boots(t) {
			if then, existed := boots[node]; existed {
				assert.Equal(t, then, now, "%s has booted", node)
			}
		}
	})
}

func (c lab) boots(t *testing.T) map[string]string {
	t.Helper()
	boots := map[string]string{}
	for _, node := range c.Nodes() {
		boots[node] = c.Run(t, node, "cat /proc/sys/kernel/random/boot_id")
	}
	return boots
}

// logInSteadily returns the function that stops it, with its first error.
func (c lab) logInSteadily(t *testing.T) (stop func() error) {
	t.Helper()
	uri, stopping, result := c.URI(t, "app", "read_write"), make(chan struct{}), make(chan error, 1)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		for {
			conn, err := pgx.Connect(ctx, uri)
			if err == nil {
				err = errors.Join(conn.Ping(ctx), conn.Close(ctx))
			}
			select {
			case <-stopping:
			case <-time.After(100 * time.Millisecond):
				if err == nil {
					continue
				}
			}
			result <- err
			return
		}
	}()
	return func() error { close(stopping); return <-result }
}

// refusedChange requires an apply to fail with those words, which Terraform may have wrapped.
func (c lab) refusedChange(t *testing.T, changes cluster.Vars, words string) {
	t.Helper()
	require.Error(t, c.TryApply(t, changes))
	assert.Contains(t, strings.Join(strings.Fields(c.ApplyOutput), " "), words)
}

func (c lab) everywhere(t *testing.T, setting, want string) {
	t.Helper()
	for _, node := range c.dataNodes() {
		assert.Equal(t, want, c.SQL(t, node, "SHOW "+setting), "%s on %s", setting, node)
	}
}

// login tries a query as that role, in that database.
func (c lab) login(t *testing.T, endpoint, role, password, database, sql string) (string, error) {
	t.Helper()
	config, err := pgx.ParseConfig(c.URI(t, "app", endpoint))
	require.NoError(t, err)
	config.User, config.Password, config.Database = role, password, database
	return tryQuery(t, config, sql)
}
