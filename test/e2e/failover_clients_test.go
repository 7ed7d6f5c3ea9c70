package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

// throughWitness leads to a pooler whose host lives, wherever the address goes.
func (c lab) throughWitness(t *testing.T) string {
	t.Helper()
	return strings.Replace(c.URI(t, "app", "read_write"), c.EndpointHost(t), c.Address("witness"), 1)
}

func (c lab) onlyOpenTransactionsFailInAFailover(t *testing.T) {
	for name, lose := range map[string]func(primary string) (back func()){
		"loses power": func(primary string) func() { return c.powerOff(t, primary) },
		"crashes": func(primary string) func() {
			c.kill(t, primary, "pgkeel-postgresql")
			return func() {}
		},
	} {
		c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
			step(t, "the primary %s", name)
			uri := c.throughWitness(t)
			busy, idle := dial(t, uri), make([]client, 8)
			busy.do("DROP TABLE IF EXISTS visits; CREATE TABLE visits (who text)")
			for i := range idle {
				idle[i] = dial(t, uri)
				idle[i].do("SET application_name = idle")
			}
			busy.do("BEGIN; INSERT INTO visits VALUES ('busy')")

			back := lose(before.Primary)
			c.awaitSuccessor(t, before.Primary)
			_, err := busy.try("COMMIT")
			require.Error(t, err)
			rows.AwaitWrites(t)
			for _, kept := range idle {
				kept.do("INSERT INTO visits VALUES (current_setting('application_name'))")
			}
			assert.Equal(t, "idle|8", idle[0].do("SELECT who, count(*) FROM visits GROUP BY who"))
			back()
		})
	}
}

// The standby's agent is stopped, so that the failover lasts for as long as the test needs.
func (c lab) aTransactionWaitsForTheFailover(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
		waiting := dial(t, c.throughWitness(t))
		waiting.do("SET application_name = waiting")
		c.Run(t, before.Sync[0], "sudo systemctl stop pgkeel")
		goOn := undo(t, func() { c.Run(t, before.Sync[0], "sudo systemctl start pgkeel") })
		powerOn := c.powerOff(t, before.Primary)
		c.awaitConsole(t, "SHOW STATE", "^paused|yes")

		var primary string
		answered := make(chan error, 1)
		go func() {
			var err error
			primary, err = waiting.try("SELECT host(inet_server_addr()) WHERE NOT pg_is_in_recovery()")
			answered <- err
		}()
		c.awaitConsole(t, "SHOW CLIENTS", "|waiting|.*|waiting|")
		goOn()
		require.NoError(t, <-answered)
		assert.Equal(t, c.Address(before.Sync[0]), primary)
		powerOn()
	})
}

// awaitConsole asks the witness's read_write pooler until a row matches the basic regular expression.
func (c lab) awaitConsole(t *testing.T, command, pattern string) {
	t.Helper()
	cluster.Eventually(t, command+" has "+pattern, func() error {
		_, err := c.SSH("witness", "sudo -iu postgres psql -XAt -p 6432 -U pgbouncer -c '"+command+"' pgbouncer | grep '"+pattern+"'", "")
		return err
	})
}

// TCP's keepalives would take a minute to find that the client is gone.
func (c lab) anAddressThatMovesLeavesNoLocks(t *testing.T) {
	for unit, endpoint := range map[string]string{"pgkeel": "read_write", "pgkeel-keepalived": "direct"} {
		c.WaitHealthy(t)
		holder := c.holder(t, c.Nodes())
		step(t, "%s stops on %s, under a transaction through %s", unit, holder, endpoint)
		dial(t, c.URI(t, "app", endpoint)).do("BEGIN; SELECT pg_advisory_xact_lock(1)")
		c.Run(t, holder, "sudo systemctl stop "+unit)
		start := undo(t, func() { c.Run(t, holder, "sudo systemctl start "+unit) })
		c.holder(t, except(c.Nodes(), holder))
		dial(t, c.URI(t, "app", "read_write")).do("BEGIN; SET LOCAL lock_timeout = '20s'; SELECT pg_advisory_xact_lock(1); COMMIT")
		start()
	}
}
