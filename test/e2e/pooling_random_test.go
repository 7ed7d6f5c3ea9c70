package e2e

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

var waysToLogIn = []string{
	"", "&application_name=one", "&options=-c%20search_path%3Dmine%20-c%20statement_timeout%3D50000",
	"&timezone=America/Lima&work_mem=6MB", "&options=-c%20role%3Dapp", "&default_transaction_read_only=on",
}

var waysToChangeSettings = []string{
	"RESET ALL", "DISCARD ALL", "BEGIN; RESET ALL; ROLLBACK", "VACUUM pg_catalog.pg_am",
	"SET app.tenant = 'a'", "SET app.tenant = 'é'", "RESET app.tenant", "SELECT public.tenant('b')", "CALL public.tenant_at_commit('c')",
	"SET timezone = 'UTC'", "SET timezone = 'Asia/Tokyo'", "RESET timezone", "SELECT set_config('timezone', NULL, false)",
	"SET work_mem = '2MB'", "SELECT set_config('work_mem', NULL, false)", "UPDATE pg_settings SET setting = '5555' WHERE name = 'work_mem'",
	"SET search_path = ''", `SET search_path = a, "B c"`, "SET search_path TO DEFAULT", "SET application_name = 'two'", "RESET application_name",
	"SET ROLE app", "RESET ROLE", "SET ROLE NONE", "BEGIN; SET ROLE app; SET LOCAL ROLE NONE; COMMIT",
	"SET SESSION CHARACTERISTICS AS TRANSACTION READ WRITE", "SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY",
	"BEGIN; SET work_mem = '3MB'; SAVEPOINT s; SET work_mem = '50MB'; SET app.tenant = 'd'; ROLLBACK TO s; COMMIT",
	"BEGIN; SET LOCAL app.tenant = 'e'; SET LOCAL statement_timeout TO DEFAULT; COMMIT", "SET app.tenant = 'f'; SELECT 1 / 0",
}

// settingsHoldInAnyOrder has clients take turns at random, each on read_write and, for comparison, on direct.
func (c lab) settingsHoldInAnyOrder(t *testing.T) {
	const state = sessionState + ", current_setting('default_transaction_read_only'), current_setting('application_name')"
	c.inApp(t, `CREATE FUNCTION tenant(name text) RETURNS text LANGUAGE sql SET work_mem = '3MB' RETURN set_config('app.tenant', name, false);
		CREATE PROCEDURE tenant_at_commit(name text) LANGUAGE plpgsql AS $$BEGIN PERFORM public.tenant(name); COMMIT; SET work_mem = '13MB'; ROLLBACK; END$$`)
	random := rand.New(rand.NewPCG(1, 2))
	var twins [5]struct {
		pooled, plain client
		history       []string
	}
	for range 2000 {
		twin := &twins[random.IntN(len(twins))]
		if len(twin.history) == 0 {
			login := waysToLogIn[random.IntN(len(waysToLogIn))]
			twin.pooled, twin.plain = dial(t, c.URIAs(t, "cdc", "app", "read_write")+login), dial(t, c.URIAs(t, "cdc", "app", "direct")+login)
			twin.history = []string{login}
		}
		statement := waysToChangeSettings[random.IntN(len(waysToChangeSettings))]
		twin.history = append(twin.history, statement)
		_, wanted := twin.plain.try(statement)
		_, got := twin.pooled.try(statement)
		require.Equal(t, wanted == nil, got == nil, "%v and %v, after %q", wanted, got, twin.history)
		require.Equal(t, twin.plain.do(state), twin.pooled.do(state), "after %q", twin.history)
		if random.IntN(20) == 0 {
			require.NoError(t, twin.pooled.Close(t.Context()))
			require.NoError(t, twin.plain.Close(t.Context()))
			twin.history = nil
		}
	}
}
