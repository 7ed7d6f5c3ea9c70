package e2e

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

func (c lab) rolesCreateAndDropDatabases(t *testing.T) {
	for _, endpoint := range []string{"direct", "read_write"} {
		owner := dial(t, c.URIAs(t, "app", "postgres", endpoint))
		owner.do("CREATE DATABASE trial TEMPLATE template0 LC_COLLATE 'en_US.UTF-8'")
		tester := dial(t, c.URIAs(t, "app", "trial", "read_write"))
		assert.Equal(t, "t", tester.do("SELECT 'a' < 'B'"))
		require.NoError(t, tester.Close(t.Context()))
		owner.do("DROP DATABASE trial")
	}
	dial(t, c.URIAs(t, "cdc", "postgres", "direct")).isRefused("CREATE DATABASE trial", "permission denied")
}

func (c lab) anAdminStaysOffTheHost(t *testing.T) {
	boss := dial(t, c.URIAs(t, "boss", "app", "direct"))
	boss.do("CREATE DATABASE side")
	require.NoError(t, dial(t, c.URIAs(t, "boss", "template1", "direct")).Close(t.Context()), "pg_dumpall goes there")
	for _, statement := range []string{
		"CREATE PUBLICATION everything FOR ALL TABLES", "DROP PUBLICATION everything", "CREATE ROLE helper LOGIN REPLICATION",
		"GRANT pg_monitor TO helper", "ALTER ROLE app CONNECTION LIMIT -1", "SET ROLE app; RESET ROLE", "CHECKPOINT", "SELECT pg_switch_wal()", "SELECT pg_stat_reset()",
		"SET session_replication_role = replica; RESET session_replication_role", "CREATE EXTENSION postgres_fdw; CREATE SERVER away FOREIGN DATA WRAPPER postgres_fdw",
		"CREATE EXTENSION pg_stat_statements; SELECT 1 / has_function_privilege('pg_stat_statements_reset(oid, oid, bigint, boolean)', 'EXECUTE')::int",
		"CREATE EXTENSION dblink",
	} {
		boss.do(statement)
	}
	for statement, words := range map[string]string{
		"SELECT pg_read_file('/etc/passwd')":                                     "permission denied",
		"SELECT pg_ls_dir('.')":                                                  "permission denied",
		"SELECT lo_import('/etc/passwd')":                                        "permission denied",
		"COPY (SELECT) TO PROGRAM 'true'":                                        "permission denied",
		"COPY (SELECT) TO '/tmp/written'":                                        "permission denied",
		"CREATE EXTENSION file_fdw":                                              "permission denied",
		"LOAD 'auto_explain'":                                                    "not allowed",
		"ALTER SYSTEM SET fsync = off":                                           "not allowed",
		"SET synchronous_standby_names = ''":                                     "cannot be changed",
		"SELECT pg_promote()":                                                    "permission denied",
		"CREATE ROLE root SUPERUSER":                                             "permission denied",
		"GRANT pg_read_server_files TO boss":                                     "permission denied",
		"GRANT pg_use_reserved_connections TO boss":                              "permission denied",
		"GRANT pg_write_all_data TO boss":                                        "permission denied",
		"GRANT repmgr TO boss":                                                   "permission denied",
		"SET ROLE pgkeel_pooler":                                                 "permission denied",
		"ALTER ROLE pgkeel_pooler PASSWORD 'x'":                                  "permission denied",
		"DROP ROLE pgkeel_admin":                                                 "pgkeel's own",
		"ALTER ROLE pgkeel_admin RENAME TO mine":                                 "pgkeel's own",
		"ALTER ROLE pgkeel_admin SET work_mem = '1GB'":                           "pgkeel's own",
		"SET ROLE pgkeel_admin; ALTER ROLE CURRENT_USER PASSWORD 'x'":            "pgkeel's own",
		"DROP ROLE pgkeel_monitor":                                               "permission denied",
		"CREATE FUNCTION f() RETURNS int LANGUAGE c AS 'pgkeel'":                 "permission denied",
		"SELECT dblink_connect('host=/run/postgresql user=postgres password=x')": "password",
	} {
		boss.isRefused(statement, words)
	}
	_, err := pgconn.Connect(t.Context(), c.URIAs(t, "boss", "repmgr", "direct"))
	require.ErrorContains(t, err, "permission denied")

	step(t, "its event trigger runs for it, and never as a superuser")
	boss.do(`CREATE FUNCTION veto() RETURNS event_trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'ran as %', current_user; END$$;
		CREATE EVENT TRIGGER veto ON ddl_command_end WHEN TAG IN ('CREATE TABLE', 'CREATE FUNCTION') EXECUTE FUNCTION veto()`)
	boss.isRefused("CREATE TABLE vetoed ()", "ran as boss")
	boss.do("CREATE EXTENSION citext")
	c.SQL(t, c.WaitHealthy(t).Primary, "\\connect app\nCREATE TABLE by_hand ()")
	boss.do("DROP EVENT TRIGGER veto")
}

func (c lab) nobodyMakesThemselvesAnAdmin(t *testing.T) {
	require.Empty(t, c.inApp(t, "SELECT oid FROM pg_roles WHERE rolname = 'pgkeel_admin'"))
	app := dial(t, c.URI(t, "app", "direct"))
	app.do("CREATE ROLE clerk")
	app.isRefused("CREATE ROLE pgkeel_admin ROLE app", "pgkeel's own")
	app.isRefused("ALTER ROLE clerk RENAME TO pgkeel_admin", "pgkeel's own")
	app.isRefused("CREATE PUBLICATION everything FOR ALL TABLES", "must be superuser")
	app.do("DROP ROLE clerk")
}

func (c lab) aPasswordIsRotatedWithTwoLogins(t *testing.T) {
	roles := applicationRoles()
	login := func(version int) cluster.Vars {
		return cluster.Vars{"member_of": []string{"app"}, "password_version": version, "settings": cluster.Vars{"role": "app", "search_path": "'shop, public'"}}
	}
	roles["blue"], roles["green"] = login(1), login(1)
	c.Apply(t, cluster.Vars{"roles": roles})
	blue, oldGreen := c.URIAs(t, "blue", "app", "read_write"), c.URIAs(t, "green", "app", "read_write")
	fleet := dial(t, blue)

	roles["green"] = login(2)
	c.Apply(t, cluster.Vars{"roles": roles})
	for _, member := range []client{fleet, dial(t, blue), dial(t, c.URIAs(t, "green", "app", "read_write")), dial(t, c.URIAs(t, "green", "app", "balanced"))} {
		assert.Equal(t, "app|shop, public", member.do("SELECT current_user, current_setting('search_path')"))
	}
	_, err := pgconn.Connect(t.Context(), oldGreen)
	require.ErrorContains(t, err, "authentication failed")

	step(t, "what the inputs no longer give is taken back")
	roles["green"], roles["boss"], roles["cdc"] = cluster.Vars{}, cluster.Vars{}, cluster.Vars{}
	c.Apply(t, cluster.Vars{"roles": roles})
	assert.Empty(t, c.inApp(t, `SELECT rolname FROM pg_roles WHERE rolname IN ('green', 'boss', 'cdc')
		AND (rolconfig IS NOT NULL OR rolreplication OR rolcreaterole OR rolbypassrls OR pg_has_role(oid, 'app', 'MEMBER'))`))
}

func (c lab) localesAndPastedSettings(t *testing.T) {
	databases := cluster.Vars{"app": cluster.Vars{"owner": "app"}, "us": cluster.Vars{"owner": "app", "locale": "en_US.utf8"}, "se": cluster.Vars{"owner": "app", "locale": "sv_SE.UTF-8"}}
	c.Apply(t, cluster.Vars{"databases": databases, "postgresql_settings": cluster.Vars{
		"log_line_prefix": "'%t it''s # '  # pasted", "Work_Mem": "16mb # each", "JIT": "'OFF'", "synchronous_commit": "YES", "max_wal_size": "'16GB'",
	}})
	assert.Contains(t, c.ApplyOutput, "max_wal_size lets the WAL take")
	const sorted = "SELECT string_agg(word, '' ORDER BY word) FROM unnest('{ä,B,a,z}'::text[]) word"
	for database, order := range map[string]string{"app": "Bazä", "us": "aäBz", "se": "aBzä"} {
		assert.Equal(t, order, dial(t, c.URI(t, database, "read_write")).do(sorted))
	}
	assert.Equal(t, "%t it's # |16MB|off", c.inApp(t, "SELECT current_setting('log_line_prefix'), current_setting('work_mem'), current_setting('jit')"))
}

func (c lab) aFailedApplySaysWhatToChange(t *testing.T) {
	for sentence, app := range map[string]cluster.Vars{
		`The extension "vectr" is not available`: {"owner": "app", "extensions": []string{"vectr"}},
		"which PostgreSQL cannot change":         {"owner": "app", "locale": "de-DE"},
	} {
		// It has Terraform's stderr alone, so none of the warnings.
		err := c.TryApply(t, cluster.Vars{"databases": cluster.Vars{"app": app}})
		require.Error(t, err)
		_, failure, _ := strings.Cut(err.Error(), "Output: ")
		failure = strings.Join(strings.Fields(failure), " ")
		first, _, _ := strings.Cut(failure, "The cluster")
		assert.Contains(t, first, sentence, failure)
		assert.Less(t, len(failure), 500, failure)
	}
	c.Apply(t, cluster.Vars{"databases": cluster.Vars{"app": cluster.Vars{"owner": "app"}}})
}
