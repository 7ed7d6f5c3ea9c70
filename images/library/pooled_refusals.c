/*
 * Refuses at once what would stay behind in one of pgbouncer's sessions: its client would lose it, and another find it.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_namespace.h"
#include "commands/prepare.h"
#include "commands/tablecmds.h"
#include "executor/executor.h"
#include "storage/ipc.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "pgkeel.h"

/* Set on the read_only endpoint, where the primary may stand in for a standby. */
static bool reads_only;

static ProcessUtility_hook_type next_utility;
static object_access_hook_type next_access_hook;
static ExecutorStart_hook_type next_executor_start;

/* Many drivers show no hint, so the message has the remedy. */
void refuse_when_pooled(const char *what)
{
	if (pooled)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("%s does not work with transaction pooling: connect to the direct endpoint", what));
}

static void on_access(ObjectAccessType access, Oid catalog, Oid object, int column, void *argument)
{
	if (next_access_hook)
		next_access_hook(access, catalog, object, column, argument);
	if (access != OAT_FUNCTION_EXECUTE)
		return;
	switch (object) {
	case F_PG_ADVISORY_LOCK_INT8:
	case F_PG_ADVISORY_LOCK_INT4_INT4:
	case F_PG_ADVISORY_LOCK_SHARED_INT8:
	case F_PG_ADVISORY_LOCK_SHARED_INT4_INT4:
	case F_PG_TRY_ADVISORY_LOCK_INT8:
	case F_PG_TRY_ADVISORY_LOCK_INT4_INT4:
	case F_PG_TRY_ADVISORY_LOCK_SHARED_INT8:
	case F_PG_TRY_ADVISORY_LOCK_SHARED_INT4_INT4:
		refuse_when_pooled("an advisory lock for the session, unlike pg_advisory_xact_lock,");
		break;
	case F_PG_BACKUP_START:
	case F_PG_REPLICATION_ORIGIN_SESSION_SETUP:
		refuse_when_pooled(get_func_name(object));
		break;
	}
}

static void refuse_statement(Node *statement)
{
	if (IsA(statement, ListenStmt))
		refuse_when_pooled("LISTEN");
	if (IsA(statement, DeclareCursorStmt) && ((DeclareCursorStmt *) statement)->options & CURSOR_OPT_HOLD)
		refuse_when_pooled("a cursor WITH HOLD");
	if (IsA(statement, PrepareStmt) && !IsInTransactionBlock(true))
		refuse_when_pooled("PREPARE outside a transaction block");
	if (IsA(statement, ExecuteStmt) && !FetchPreparedStatement(((ExecuteStmt *) statement)->name, false))
		refuse_when_pooled("EXECUTE of a statement that this transaction has not prepared");
}

static void on_utility(UTILITY_PARAMETERS)
{
	Node *statement = planned->utilityStmt;
	const char *name = IsA(statement, VariableSetStmt) ? ((VariableSetStmt *)statement)->name : NULL;

	if (name && strcmp(name, "pgkeel.reads_only") == 0) {
		reads_only = true;
		return;
	}
	if (pooled)
		refuse_statement(statement);
	XactReadOnly |= reads_only;
	next_utility(UTILITY_ARGUMENTS);
}

static void on_executor_start(QueryDesc *query, int flags)
{
	XactReadOnly |= reads_only;
	next_executor_start(query, flags);
}

static bool has_temporary_objects(void)
{
	Oid schema, toast_schema;
	ScanKeyData keys[2];
	Relation dependencies;
	SysScanDesc scan;
	bool found;

	GetTempNamespaceState(&schema, &toast_schema);
	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ, NamespaceRelationId);
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ, schema);
	dependencies = table_open(DependRelationId, AccessShareLock);
	scan = systable_beginscan(dependencies, DependReferenceIndexId, true, NULL, 2, keys);
	found = HeapTupleIsValid(systable_getnext(scan));
	systable_endscan(scan);
	table_close(dependencies, AccessShareLock);
	return found;
}

/* Only the commit shows whether a temporary table outlives its transaction. */
static void on_transaction(XactEvent event, void *unused)
{
	if (event != XACT_EVENT_PRE_COMMIT || !pooled || proc_exit_inprogress
	    || !(MyXactFlags & XACT_FLAGS_ACCESSEDTEMPNAMESPACE))
		return;
	PreCommit_on_commit_actions();
	CommandCounterIncrement();
	if (has_temporary_objects())
		refuse_when_pooled("a temporary table or other object that outlives its transaction");
}

void refuse_session_state(void)
{
	next_utility = hook_utility(on_utility);
	next_access_hook = object_access_hook;
	object_access_hook = on_access;
	next_executor_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = on_executor_start;
	RegisterXactCallback(on_transaction, NULL);
}
