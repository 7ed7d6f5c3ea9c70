package e2e

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (c lab) onlyTLSAndSCRAMGetIn(t *testing.T) {
	uri := c.URI(t, "app", "read_write")
	require.Contains(t, uri, "sslmode=verify-full")
	try := func(change func(*pgx.ConnConfig)) error {
		config, err := pgx.ParseConfig(uri + "&require_auth=scram-sha-256")
		require.NoError(t, err)
		change(config)
		_, err = tryQuery(t, config, "SELECT 'in'")
		return err
	}

	step(t, "a client that verifies the certificate and insists on SCRAM gets in")
	require.NoError(t, try(func(*pgx.ConnConfig) {}))

	step(t, "a wrong password is refused")
	requireRefusal(t, try(func(config *pgx.ConnConfig) { config.Password += "x" }))

	step(t, "a connection without TLS is refused")
	requireRefusal(t, try(func(config *pgx.ConnConfig) { config.TLSConfig = nil }))

	for _, node := range c.Nodes() {
		step(t, "PostgreSQL on %s takes only TLS with SCRAM from the network, and stores only SCRAM secrets", node)
		assert.Equal(t, "hostssl scram-sha-256", c.SQL(t, node,
			"SELECT DISTINCT type || ' ' || auth_method FROM pg_hba_file_rules WHERE type <> 'local' AND auth_method <> 'reject'"))
		assert.Equal(t, "SCRAM-SHA-256", c.SQL(t, node,
			"SELECT DISTINCT split_part(rolpassword, '$', 1) FROM pg_authid WHERE rolpassword IS NOT NULL"))
	}
}

func (c lab) nodesReachEachOtherAndNothingElse(t *testing.T) {
	for _, from := range c.Nodes() {
		step(t, "postgres on %s logs in to the other nodes, whose host keys it knows", from)
		for _, to := range c.Nodes() {
			if to != from {
				assert.Equal(t, "postgres@"+to,
					c.Run(t, from, "sudo -u postgres ssh -o BatchMode=yes -o StrictHostKeyChecking=yes "+to+" 'echo $(whoami)@$(hostname)'"))
			}
		}

		step(t, "%s has no route out", from)
		routes := c.Run(t, from, "ip -4 route show table all && ip -6 route show table all")
		assert.Contains(t, routes, c.Address(from))
		assert.NotRegexp(t, `(?m)^default|\bvia\b`, routes)
	}
}

// requireRefusal tells a server that says no from one that cannot be reached.
func requireRefusal(t *testing.T, err error) {
	t.Helper()
	var refusal *pgconn.PgError
	require.ErrorAs(t, err, &refusal)
}
