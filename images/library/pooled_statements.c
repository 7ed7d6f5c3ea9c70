/*
 * Makes a driver's prepared statement meet a migration as it would on a session of its own.
 *
 * pgbouncer shares a statement among clients by its text, and prepares it anew on each session. So a new client would
 * be refused for what an old one has prepared, and an old one be sent columns that it does not expect. Here every
 * statement follows the schema, and a client from before the migration gets PostgreSQL's usual error, once.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/prepare.h"
#include "common/hashfn.h"
#include "executor/executor.h"
#include "tcop/pquery.h"

#include "pgkeel.h"

static ExecutorStart_hook_type next_executor_start;

static uint64 identity_of(CachedPlanSource *source)
{
	return hash_bytes_extended((const void *)source->param_types, source->num_params * sizeof(Oid),
				   hash_statement(source->query_string));
}

static TimestampTz last_run_with_other_columns(CachedPlanSource *source)
{
	uint64 statement = identity_of(source);
	uint32 columns = 0;
	LastRun *run = &shared->last_runs[statement % lengthof(shared->last_runs)];
	TimestampTz migration = last_migration(), answer;

	for (int index = 0; index < source->resultDesc->natts; index++) {
		Form_pg_attribute column = TupleDescAttr(source->resultDesc, index);

		columns =
		    hash_combine(hash_combine(columns, column->atttypid), string_hash(&column->attname, NAMEDATALEN));
	}
	SpinLockAcquire(&run->lock);
	if (run->statement != statement)
		run->ran_with_other_columns_at = 0;
	else if (run->columns != columns && run->ran_at < migration)
		run->ran_with_other_columns_at = run->ran_at;
	run->statement = statement;
	run->columns = columns;
	run->ran_at = Max(GetCurrentStatementStartTimestamp(), migration);
	answer = run->ran_with_other_columns_at;
	SpinLockRelease(&run->lock);
	return answer;
}

static void check_columns(CachedPlanSource *source)
{
	TimestampTz outdated = source->resultDesc ? last_run_with_other_columns(source) : 0;

	source->fixed_result = false;
	if (outdated == 0 || schema_known_to_client() > outdated)
		return;
	note_that_client_knows_schema();
	errstart(ERROR, NULL);
	errcode(ERRCODE_FEATURE_NOT_SUPPORTED);
	errmsg("cached plan must not change result type");
	errfinish(__FILE__, __LINE__, REVALIDATING_FUNCTION);
}

static void on_executor_start(QueryDesc *query, int flags)
{
	if (pooled && ActivePortal && ActivePortal->prepStmtName && query->sourceText == ActivePortal->sourceText) {
		PreparedStatement *statement = FetchPreparedStatement(ActivePortal->prepStmtName, false);

		if (statement && !statement->from_sql) {
			if (statement->plansource->num_params > 0)
				check_parameters(statement->plansource->query_string);
			check_columns(statement->plansource);
		}
	}
	next_executor_start(query, flags);
}

void renew_prepared_statements(void)
{
	next_executor_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = on_executor_start;
}
