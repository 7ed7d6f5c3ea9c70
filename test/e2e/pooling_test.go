package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

const sessionState = `SELECT current_user, current_setting('search_path'), current_setting('statement_timeout'), current_setting('timezone'),
	current_setting('work_mem'), coalesce(current_setting('app.tenant', true), '')`

// settingsFollowTheirClient holds each pooled endpoint against direct, statement by statement.
func (c lab) settingsFollowTheirClient(t *testing.T) {
	const atLogin = "&options=-c%20search_path%3Dmine%20-c%20statement_timeout%3D50000&timezone=Asia/Tokyo"
	c.WaitHealthy(t)
	for _, endpoint := range []string{"read_write", "read_only"} {
		pooled, plain := dial(t, c.URIAs(t, "cdc", "app", endpoint)+atLogin), dial(t, c.URIAs(t, "cdc", "app", "direct")+atLogin)
		neighbour, untouched := dial(t, c.URIAs(t, "cdc", "app", endpoint)), dial(t, c.URIAs(t, "cdc", "app", "direct")).do(sessionState)
		// read_only has a pool for each standby.
		for tries := 0; neighbour.do(whoServes) != pooled.do(whoServes) && tries < 50; tries++ {
			require.NoError(t, neighbour.Close(t.Context()))
			neighbour = dial(t, c.URIAs(t, "cdc", "app", endpoint))
		}
		for _, statement := range []string{
			"SELECT 1", "SELECT set_config('search_path', '', false)", "SET ROLE app", "SET timezone = 'Europe/Paris'",
			"SET app.tenant = 'a'", "SET app.tenant = 'A'", `SET app.tenant = 'it''s; 100% "é" \ ^='`, "SET app.tenant = '" + strings.Repeat("x", 1500) + "'",
			"RESET ALL", "BEGIN; SET work_mem = '7MB'; SET LOCAL work_mem = '9MB'; COMMIT", "BEGIN; SET work_mem = '8MB'; ROLLBACK",
			"DO $$BEGIN SET statement_timeout = '70s'; END$$", "RESET statement_timeout", "DISCARD ALL", "SET work_mem = '11MB'",
		} {
			pooled.do(statement)
			plain.do(statement)
			assert.Equal(t, untouched, neighbour.do(sessionState), "another client of %s, after %.60s", endpoint, statement)
			assert.Equal(t, plain.do(sessionState), pooled.do(sessionState), "%s, after %.60s", endpoint, statement)
		}
		assert.Equal(t, neighbour.do("SELECT pg_backend_pid()"), pooled.do("SELECT pg_backend_pid()"), "the two share a session")
		if endpoint == "read_write" {
			before := pooled.do(sessionState)
			c.switchOver(t)
			assert.Equal(t, before, pooled.do(sessionState), "after a switchover")
			c.WaitHealthy(t)
		}
	}
	assert.Contains(t, dial(t, c.URI(t, "app", "balanced")+atLogin).do(sessionState), "50s|Asia/Tokyo")
}

func (c lab) whatCannotFollowIsRefused(t *testing.T) {
	app := dial(t, c.URI(t, "app", "read_write"))
	app.do("CREATE SEQUENCE tickets")
	assert.Equal(t, "1|1", app.do("SELECT nextval('tickets'), currval('tickets')"))
	assert.Equal(t, "7", app.do(`BEGIN; SELECT pg_advisory_xact_lock(42); CREATE TEMP TABLE scratch ON COMMIT DROP AS SELECT 7;
		PREPARE mine AS TABLE scratch; EXECUTE mine; COMMIT`))
	for _, statement := range []string{
		"LISTEN news", "SELECT pg_try_advisory_lock(42)", "SELECT pg_advisory_lock_shared(4, 2)", "CREATE TEMP TABLE scratch ()",
		"CREATE FUNCTION pg_temp.one() RETURNS int RETURN 1", "PREPARE mine AS SELECT", "EXECUTE mine", "DECLARE held CURSOR WITH HOLD FOR SELECT",
		"SELECT currval('tickets')", "SELECT lastval()", "SET app.tenant = '" + strings.Repeat("x", 2000) + "'",
	} {
		app.isRefused(statement, "the direct endpoint")
	}
	assert.Equal(t, "0|0", app.do("SELECT (SELECT count(*) FROM pg_class WHERE relpersistence = 't'), count(*) FROM pg_prepared_statements WHERE from_sql"))
}

func (c lab) nothingIsStaleAfterAMigration(t *testing.T) {
	migrate := dial(t, c.URI(t, "app", "direct")).do
	migrate("CREATE TABLE shapes AS SELECT 1 AS id; CREATE FUNCTION touch() RETURNS int STABLE LANGUAGE sql AS 'SELECT 1'")
	connect := func() *pgx.Conn {
		conn, err := pgx.Connect(t.Context(), c.URI(t, "app", "read_write"))
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close(t.Context()) }) // it is closed either way
		return conn
	}
	read := func(conn *pgx.Conn, sql string, args ...any) (map[string]any, error) {
		rows, _ := conn.Query(t.Context(), sql, args...)
		return pgx.CollectOneRow(rows, pgx.RowToMap)
	}
	const all, byID = "SELECT * FROM shapes", "SELECT count(*) FROM shapes WHERE id = $1"
	old := connect()
	_, err := read(old, all)
	require.NoError(t, err)
	_, err = read(old, byID, 1)
	require.NoError(t, err)

	step(t, "a new client sees the new columns at once, and an old one gets PostgreSQL's usual error, once")
	migrate("ALTER TABLE shapes ALTER id TYPE bigint")
	row, err := read(connect(), all)
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"id": int64(1)}, row)
	_, err = read(old, all)
	require.ErrorContains(t, err, "cached plan must not change result type")
	row, err = read(old, all)
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"id": int64(1)}, row)
	cluster.Eventually(t, "a parameter has the new type", func() error {
		_, err := read(connect(), byID, int64(1)<<40)
		return err
	})
	_, err = read(old, byID, 1)
	var refusal *pgconn.PgError
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, "RevalidateCachedQuery", refusal.Routine, "after no other error does asyncpg prepare again")
	_, err = read(old, byID, 1)
	require.NoError(t, err)

	step(t, "an old client's integer is not read as a real, which has the same size")
	const store = "UPDATE weights SET grams = $1 RETURNING grams::text"
	migrate("CREATE TABLE weights AS SELECT 1 AS grams")
	_, err = read(old, store, 2)
	require.NoError(t, err)
	migrate("ALTER TABLE weights ALTER grams TYPE real")
	cluster.Eventually(t, "a new client stores a fraction", func() error {
		row, err := read(connect(), store, 2.5)
		if err == nil && row["grams"] != "2.5" {
			err = fmt.Errorf("it has stored %v", row)
		}
		return err
	})
	_, err = read(old, store, 3)
	require.ErrorContains(t, err, "a migration has changed the types")
	assert.Equal(t, "2.5", migrate("TABLE weights"))

	step(t, "an extension that is created again has the same types, and ends no session")
	const size = "SELECT length($1::citext)"
	migrate("CREATE EXTENSION citext")
	old = connect()
	_, err = read(old, size, "abc")
	require.NoError(t, err)
	migrate("DROP EXTENSION citext; CREATE EXTENSION citext")
	cluster.Eventually(t, "a new client uses the new type", func() error {
		_, err := read(connect(), size, "abc")
		return err
	})
	_, err = read(old, size, "abc")
	require.NoError(t, err)
	migrate("DROP EXTENSION citext")

	step(t, "pgpool routes by the catalog as it is now")
	for _, node := range c.dataNodes() {
		c.awaitAnswer(t, node, "SELECT pg_typeof(id) FROM shapes", "bigint")
	}
	balanced := func(sql string) string {
		fresh := dial(t, c.URI(t, "app", "balanced"))
		defer fresh.Close(t.Context())
		return fresh.do(sql)
	}
	for range 60 {
		require.Equal(t, "1|on", balanced("SELECT touch(), current_setting('transaction_read_only') FROM shapes"))
	}
	migrate("CREATE OR REPLACE FUNCTION touch() RETURNS int VOLATILE LANGUAGE sql AS 'INSERT INTO shapes VALUES (2) RETURNING 1'")
	assert.Equal(t, "1", balanced("SELECT touch()"))
	migrate("ALTER TABLE shapes SET UNLOGGED")
	assert.Equal(t, "2", balanced("SELECT count(*) FROM shapes"))
}
