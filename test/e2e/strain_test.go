package e2e

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

// pastEveryLimit is twice the longest that the default profile bears with a node that does no work.
const pastEveryLimit = 18 * time.Second

// bears keeps a strain on the primary past every limit, and requires that it neither fails over nor restarts.
func (c lab) bears(t *testing.T, strain func(primary string) (relieve func())) {
	t.Helper()
	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		server := c.awaitRunning(t, before.Primary, "pgkeel-postgresql")
		relieve := strain(before.Primary)
		time.Sleep(pastEveryLimit)
		rows.AwaitWritesOn(t, before.Primary)
		relieve()
		assert.Equal(t, before.Epoch, c.WaitHealthy(t).Epoch)
		assert.Equal(t, server, c.awaitRunning(t, before.Primary, "pgkeel-postgresql"))
	})
}

func (c lab) aSlowDiskIsBorne(t *testing.T) {
	c.bears(t, func(primary string) func() { return c.slowDown(t, primary) })
}

func (c lab) aSaturatedCPUIsBorne(t *testing.T) {
	c.bears(t, func(primary string) func() {
		c.RunWithInput(t, primary, "sudo bash -e", `systemd-run --unit busy --collect --uid postgres -p RuntimeMaxSec=120 \
			--expand-environment no sh -c 'for i in $(seq $((4 * $(nproc)))); do sha256sum /dev/zero & done; wait'`)
		stop := undo(t, func() { c.Run(t, primary, "sudo systemctl stop busy") })
		return func() {
			assert.Greater(t, cluster.BusyShare(t, func() { time.Sleep(time.Second) }), 0.95)
			stop()
		}
	})
}

func (c lab) exhaustedConnectionsAreBorne(t *testing.T) {
	c.bears(t, func(primary string) func() {
		var open []*pgx.Conn
		closeAll := undo(t, func() {
			for _, conn := range open {
				_ = conn.Close(context.WithoutCancel(t.Context())) // nothing is lost with it
			}
		})
		for config := c.pastTheDirectLimit(t, primary); ; {
			conn, err := pgx.ConnectConfig(t.Context(), config)
			if err != nil {
				require.ErrorContains(t, err, "connection slots are reserved")
				return closeAll
			}
			open = append(open, conn)
		}
	})
}

func (c lab) aLongCheckpointIsBorne(t *testing.T) {
	c.bears(t, func(primary string) func() {
		const waiting = "count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'CheckpointDone'"
		// The checkpoint of a backup that is in no hurry writes ten pages a second.
		c.SQL(t, primary, "CHECKPOINT; CREATE TABLE dirty (n int); INSERT INTO dirty SELECT generate_series(1, 200000)")
		c.Run(t, primary, `sudo systemd-run --collect --uid postgres psql -Xc "SELECT pg_backup_start('slow')"`)
		c.awaitTrue(t, primary, waiting)
		return func() {
			assert.NoError(t, c.isTrue(primary, waiting), "the checkpoint has ended early")
			c.SQL(t, primary, "DROP TABLE dirty; CHECKPOINT")
		}
	})
}

// A setting for all roles outranks postgresql.conf, and reaches every new session on every data node.
func (c lab) awkwardSettingsAreBorne(t *testing.T) {
	c.bears(t, func(primary string) func() {
		const psql = `sudo -iu postgres env PGOPTIONS='-c default_transaction_read_only=off -c statement_timeout=0 ` +
			`-c idle_session_timeout=0 -c transaction_timeout=0' psql -XAtq -v ON_ERROR_STOP=1`
		reset := undo(t, func() {
			c.RunWithInput(t, c.Status(t).Primary, psql, "ALTER ROLE ALL RESET ALL; ALTER ROLE app RESET ALL")
		})
		c.RunWithInput(t, primary, psql, `SELECT format('ALTER ROLE app SET %s = %L', name, boot_val), format('ALTER ROLE ALL SET %s = %L', name, value)
			FROM (VALUES ('default_transaction_read_only', 'on'), ('default_transaction_isolation', 'serializable'),
				('statement_timeout', '1'), ('transaction_timeout', '1'), ('idle_session_timeout', '1')
			) awkward (name, value) JOIN pg_settings USING (name) \gexec`)
		require.Equal(t, "serializable", c.RunWithInput(t, primary, psql, "SHOW default_transaction_isolation"))
		return reset
	})
}
