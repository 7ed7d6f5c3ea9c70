package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

// awkwardSettings would each break some session of the cluster's own. The last three make room for slots and prepared transactions.
func awkwardSettings() cluster.Vars {
	return cluster.Vars{
		"default_transaction_isolation": "serializable", "default_transaction_read_only": true, "default_transaction_deferrable": true,
		"idle_in_transaction_session_timeout": "1ms", "search_path": "nowhere", "datestyle": "SQL, DMY", "intervalstyle": "iso_8601",
		"standard_conforming_strings": false, "array_nulls": false, "quote_all_identifiers": true, "bytea_output": "escape",
		"temp_file_limit": 0, "exit_on_error": true, "timezone": "Asia/Kathmandu",

		"wal_level": "logical", "max_wal_senders": 20, "max_prepared_transactions": 5,
	}
}

// ownSQL is SQL in pgkeel's own database.
func (c lab) ownSQL(t *testing.T, node, query string) {
	t.Helper()
	c.RunWithInput(t, node, "sudo -iu postgres psql -XAtq -v ON_ERROR_STOP=1 repmgr", query)
}

func (c lab) standbysServeUnderASerializableDefault(t *testing.T) {
	const isolation = "SELECT current_setting('transaction_isolation')"
	status := c.WaitHealthy(t)
	require.Greater(t, status.Epoch, int64(1), "the roles have not changed yet")
	assert.Equal(t, "serializable", c.SQL(t, status.Primary, isolation))
	for _, standby := range status.Sync {
		assert.Equal(t, "repeatable read", c.SQL(t, standby, isolation))
	}
	assert.NoError(t, connectFor(t, c.URI(t, "app", "read_only")).PgConn().Exec(t.Context(), isolation).Close())
}

func (c lab) anInactiveSlotIsToldOf(t *testing.T) {
	primary := c.WaitHealthy(t).Primary
	c.ownSQL(t, primary, `SELECT pg_create_logical_replication_slot('cdc', 'pgoutput');
		SELECT pg_logical_emit_message(true, 'filler', repeat('x', 20 << 20))`)
	c.awaitAlert(t, "slot_inactive", `"cdc" on `+primary+`.* is inactive, and holds \d\d MB of WAL`)

	var status struct {
		Slots []struct {
			Name, Node string
			Active     bool
			Retained   int `json:"retained_bytes"`
		}
	}
	c.WaitHealthy(t)
	require.NoError(t, json.Unmarshal([]byte(c.Run(t, "witness", "pgkeel status --json")), &status))
	require.Len(t, status.Slots, 1)
	slot := status.Slots[0]
	assert.Equal(t, []any{"cdc", primary, false}, []any{slot.Name, slot.Node, slot.Active})
	assert.Greater(t, slot.Retained, 20<<20)
	assert.Contains(t, c.Run(t, "witness", "pgkeel status"), "cdc on "+primary+": inactive, holds")

	c.ownSQL(t, primary, "SELECT pg_drop_replication_slot('cdc')")
	c.WaitFor(t, "the alert has gone", func(s cluster.Status) bool { return !alerts(s, "slot_inactive") })
}

func (c lab) settingsThatCannotStartAreRefused(t *testing.T) {
	step(t, "the primary is not the first node to get the settings")
	c.Run(t, "witness", "sudo pgkeel switchover --to pg2")
	before := c.WaitHealthy(t)
	c.ownSQL(t, "pg2", `SELECT pg_create_logical_replication_slot('cdc', 'pgoutput'); BEGIN; CREATE TABLE public.paid (); PREPARE TRANSACTION 'payment'`)
	defer c.ownSQL(t, "pg2", `ROLLBACK PREPARED 'payment'; SELECT pg_drop_replication_slot('cdc')`)
	starts := c.serverStarts(t)

	c.refusedChange(t, settings(cluster.Vars{}), "PostgreSQL on pg2 could not start with these postgresql_settings")
	assert.Contains(t, strings.Join(strings.Fields(c.ApplyOutput), " "), `prepared transactions ["payment"]`)
	assert.NotContains(t, c.ApplyOutput, "has a new spec")
	// Either node may say so, since the standby has a copy of the slot.
	c.refusedChange(t, settings(cluster.Vars{"wal_level": "replica"}), `it has the logical replication slots ["cdc"]`)
	assert.NotContains(t, c.ApplyOutput, "has a new spec")
	c.SetVars(t, settings(awkwardSettings()))
	assert.Equal(t, before.Epoch, c.WaitHealthy(t).Epoch)
	assert.Equal(t, starts, c.serverStarts(t))
}

func (c lab) aFailingProvisioningDelaysNoEviction(t *testing.T) {
	before := c.WaitHealthy(t)
	var sessions []*pgx.Conn
	for _, node := range c.dataNodes() {
		config, err := pgx.ParseConfig(c.NodeURI(t, node))
		require.NoError(t, err)
		config.User, config.Password = "guest", "g"
		conn, err := pgx.ConnectConfig(t.Context(), config)
		require.NoError(t, err)
		defer conn.Close(t.Context())
		sessions = append(sessions, conn)
	}
	staying := connectFor(t, c.NodeURI(t, before.Primary))

	step(t, "one apply removes a role, and asks for an extension that does not exist")
	c.refusedChange(t, cluster.Vars{
		"roles": cluster.Vars{"app": cluster.Vars{}}, "wait_timeout_seconds": 30,
		"databases": cluster.Vars{"app": cluster.Vars{"owner": "app", "extensions": []string{"no_such_extension"}}},
	}, "no_such_extension")
	for _, conn := range sessions {
		assert.Error(t, conn.Ping(t.Context()))
	}
	assert.NoError(t, staying.Ping(t.Context()))
	c.Apply(t, cluster.Vars{"wait_timeout_seconds": 300, "databases": cluster.Vars{"app": cluster.Vars{"owner": "app"}}})
}

func (c lab) noSettingReachesOwnSessions(t *testing.T) {
	before := c.WaitHealthy(t)
	c.awaitJob(t, "backup")
	c.SQL(t, before.Primary, "\\connect app\nBEGIN READ WRITE \\; CREATE TABLE public.words AS SELECT chr(20320) AS word \\; COMMIT")

	step(t, "more are set on every database and role, all but app's own")
	var statements []string
	for _, setting := range []string{
		"statement_timeout = 1", "transaction_timeout = 1", "idle_session_timeout = 1", "lock_timeout = 1", "client_encoding = 'LATIN1'",
		"local_preload_libraries = 'missing'", "session_preload_libraries = 'missing'", "role = app", "debug_parallel_query = regress",
	} {
		for _, target := range []string{"ROLE ALL", "DATABASE repmgr", "DATABASE postgres", "ROLE postgres", "ROLE repmgr", "ROLE pgkeel_pooler", "ROLE pgkeel_monitor"} {
			statements = append(statements, fmt.Sprintf("ALTER %s SET %s;", target, setting))
		}
		name, _, _ := strings.Cut(setting, " ")
		statements = append(statements, fmt.Sprintf("ALTER ROLE app SET %s FROM CURRENT;", name))
	}
	c.ownSQL(t, before.Primary, strings.Join(statements, "\n")+`
		ALTER ROLE app SET default_transaction_isolation FROM CURRENT; ALTER ROLE app SET standard_conforming_strings FROM CURRENT;
		CREATE FUNCTION public.refuse() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no logins'; END $$;
		CREATE EVENT TRIGGER refuse ON login EXECUTE FUNCTION public.refuse()`)
	for _, node := range c.dataNodes() {
		cluster.Eventually(t, "they break an ordinary session on "+node, func() error {
			if said, _ := c.SSH(node, "sudo -iu postgres psql -X -c SELECT 2>&1", ""); !strings.Contains(said, "FATAL") {
				return fmt.Errorf("it says %s", said)
			}
			return nil
		})
	}

	step(t, "all log in anew, after a switchover, a clone and a restart of the poolers")
	c.wipe(t, before.Sync[0])
	c.WaitFor(t, "it has been cloned", func(s cluster.Status) bool {
		log, _ := c.SSH(before.Sync[0], "sudo journalctl --boot --unit pgkeel", "")
		return s.Healthy && strings.Contains(log, "clone: done")
	})
	c.switchOver(t)
	for _, node := range c.Nodes() {
		c.Run(t, node, "sudo systemctl restart 'pgkeel-pgbouncer@*'")
	}
	after := c.WaitHealthy(t)
	c.Run(t, "witness", "sudo pgkeel wait")
	for _, endpoint := range []string{"read_write", "read_only", "balanced"} {
		cluster.Eventually(t, endpoint+" serves", func() error {
			config, err := pgx.ParseConfig(c.URI(t, "app", endpoint))
			require.NoError(t, err)
			_, err = tryQuery(t, config, "SELECT ''")
			return err
		})
	}
	for _, command := range []string{"backup", "drill", "dump", "verify"} {
		c.Run(t, "witness", "sudo pgkeel "+command)
	}
	for _, node := range []string{after.Primary, after.Sync[0]} {
		c.Run(t, node, "sudo -iu postgres repmgr cluster show")
		scraped := c.RunWithInput(t, node, "sudo perl", `use IO::Socket::UNIX; $s = IO::Socket::UNIX->new("/run/pgkeel-exporters/postgres") or die $!;
			print $s "GET /metrics HTTP/1.0\r\n\r\n"; print grep /^pg_(up|exporter_last_scrape_error) /, <$s>`)
		assert.Equal(t, "pg_exporter_last_scrape_error 0\npg_up 1", scraped, node)
	}
	assert.Empty(t, c.WaitHealthy(t).Alerts)
}
