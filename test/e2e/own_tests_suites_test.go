package e2e

import (
	"net/url"
	"strings"

	"pgkeel/test/cluster"
)

func asyncpgTests() ownTests {
	return ownTests{
		dir: cluster.Drivers("asyncpg"),
		arguments: []string{
			"tests", "--ignore=tests/test__sourcecode.py", "--ignore=tests/test_connect.py", "--ignore=tests/test_adversity.py",
			"-k", "not test_close_has_one_timeout_budget", // it gives a cancel 0.2 s
			// On any server, a pool that closes may abandon a login, and a busy machine may miss a test's stopwatch.
			"--reruns=3", "--only-rerun=Future exception was never retrieved|running block took",
		},
		variables: func(uri string) []string {
			parts, _ := url.Parse(uri) // the cluster's helpers have parsed it before
			password, _ := parts.User.Password()
			variables := []string{"PGHOST=" + parts.Hostname(), "PGPORT=" + parts.Port(), "PGDATABASE=" + parts.Path[1:], "PGUSER=app", "PGPASSWORD=" + password}
			for name, values := range parts.Query() {
				variables = append(variables, "PG"+strings.ToUpper(name)+"="+values[0])
			}
			return variables
		},
		differences: map[string]string{
			"For about a second after a migration": `cache lookup failed for type|InvalidCachedStatementError|invalid input for query argument`,
			"tell of the shared session":           `test_copy_records_to_table_no_stmt_cache|test_pool_min_size_restored_after_idle_connection_loss`,
			"server conn crashed?":                 `server conn crashed`,
		},
	}
}

func psycopgTests(source string) ownTests {
	return ownTests{
		dir:       source,
		arguments: []string{"tests", "--ignore=tests/pool", "--ignore=tests/crdb", "-m", "not (slow or timing or flakey or mypy or proxy or dns)"},
		// One test expects the DSN back from psycopg, which leaves out the default port.
		variables: func(uri string) []string {
			return []string{"PSYCOPG_TEST_DSN=" + strings.Replace(uri, ":5432/", "/", 1)}
		},
		differences: map[string]string{
			"`LISTEN`":                   `^tests.pq.test_pgconn.test_notify\n`, // it does not look at the refusal
			"tell of the shared session": `^tests.test_(pipeline|prepared)\w*.test_(auto_prepare|prepared|evict_lru_deallocate)\b`,
			"is the pooler's own":        `^\S+.test_(broken|context_inerror_rollback_no_clobber|right_exception_on_server_disconnect)\b`,
			"as the client has spelt it": `^\S+.test_encoding_env_var\b`,
		},
	}
}
