package spec

import "strings"

// LoginParameters are those that a client may give when it connects to a pooler. pgbouncer refuses any other, but SET takes all.
var LoginParameters = strings.Fields(`
	application_name client_encoding datestyle intervalstyle timezone standard_conforming_strings
	role search_path row_security synchronous_commit
	default_transaction_isolation default_transaction_read_only default_transaction_deferrable
	statement_timeout lock_timeout transaction_timeout idle_in_transaction_session_timeout
	work_mem maintenance_work_mem jit plan_cache_mode random_page_cost max_parallel_workers_per_gather enable_seqscan
	extra_float_digits bytea_output client_min_messages default_text_search_config default_tablespace scram_iterations
	lc_monetary lc_numeric lc_time`)
