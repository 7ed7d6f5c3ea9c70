package session

import (
	"maps"
	"slices"
	"strings"
)

// Settings are those of the cluster's own sessions, whatever a user has set on the server, a database or a role.
// They are the ones that can make a statement fail or wait, change its meaning, or run a user's code.
var Settings = map[string]string{
	"role": "none", "search_path": "pg_catalog", "synchronous_commit": "on",
	"default_transaction_isolation": "read committed", "default_transaction_read_only": "off", "default_transaction_deferrable": "off",

	"statement_timeout": "0", "lock_timeout": "0", "transaction_timeout": "0",
	"idle_session_timeout": "0", "idle_in_transaction_session_timeout": "0",

	"client_encoding": "UTF8", "datestyle": "ISO, MDY", "intervalstyle": "postgres", "timezone": "UTC", "lc_messages": "C",
	"extra_float_digits": "1", "bytea_output": "hex", "quote_all_identifiers": "off", "client_min_messages": "notice",
	"standard_conforming_strings": "on", "backslash_quote": "safe_encoding", "array_nulls": "on", "transform_null_equals": "off",

	"session_preload_libraries": "", "local_preload_libraries": "", "event_triggers": "off", "session_replication_role": "origin",
	"default_tablespace": "", "temp_tablespaces": "", "default_table_access_method": "heap",
	"restrict_nonsystem_relation_kind": "", "row_security": "on", "exit_on_error": "off", "track_activities": "on",

	"temp_file_limit": "-1", "max_stack_depth": "2048", "jit": "off", "debug_parallel_query": "off", "max_parallel_workers_per_gather": "0",
}

// agentSettings come on top for the agent. Its writes wait for no standby: they must go through while commits are blocked.
var agentSettings = map[string]string{
	"synchronous_commit": "local",
	// These would show passwords to the log, and to pg_monitor.
	"log_statement": "none", "log_min_duration_statement": "-1", "log_min_duration_sample": "-1", "log_transaction_sample_rate": "0",
	"log_duration": "off", "log_min_error_statement": "panic", "pg_stat_statements.track_utility": "off",
	"debug_print_parse": "off", "debug_print_rewritten": "off", "debug_print_plan": "off",
}

// Options gives Settings to a tool that logs in as superuser, as a part of its connection string.
// The encoding is left to the tool.
func Options() string {
	var flags []string
	for _, name := range slices.Sorted(maps.Keys(Settings)) {
		if name != "client_encoding" {
			flags = append(flags, "-c"+name+"="+strings.ReplaceAll(Settings[name], " ", `\\ `))
		}
	}
	return "options='" + strings.Join(flags, " ") + "'"
}

// Literal quotes a text for SQL. It relies on standard_conforming_strings, which these sessions set.
func Literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
