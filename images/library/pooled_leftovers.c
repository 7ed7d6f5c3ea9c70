/*
 * Clears what a transaction may use, but must not leave to the next client of one of pgbouncer's sessions: statements
 * of PREPARE, the last values of sequences, and a seed for random().
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_sequence.h"
#include "commands/prepare.h"
#include "commands/sequence.h"
#include "common/pg_prng.h"
#include "storage/ipc.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "pgkeel.h"

/* These live in the transaction's memory. */
static List *prepared_names;
static bool is_seeded;
/* To forget the last values also throws away those that a sequence with a CACHE has set aside, and would use it up. */
static bool sequences_are_known, some_sequence_caches;

static ProcessUtility_hook_type next_utility;
static object_access_hook_type next_access_hook;

static void on_sequence_change(Datum unused, int cache, uint32 hash)
{
	sequences_are_known = false;
}

static void look_at_sequences(void)
{
	Relation sequences;
	SysScanDesc scan;
	HeapTuple row;

	if (sequences_are_known)
		return;
	sequences = table_open(SequenceRelationId, AccessShareLock);
	sequences_are_known = true;
	some_sequence_caches = false;
	scan = systable_beginscan(sequences, InvalidOid, false, NULL, 0, NULL);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
		some_sequence_caches |= ((Form_pg_sequence) GETSTRUCT(row))->seqcache > 1;
	systable_endscan(scan);
	table_close(sequences, AccessShareLock);
}

static void on_access(ObjectAccessType access, Oid catalog, Oid object, int column, void *argument)
{
	if (next_access_hook)
		next_access_hook(access, catalog, object, column, argument);
	if (!pooled || access != OAT_FUNCTION_EXECUTE)
		return;
	is_seeded |= object == F_SETSEED;
	if ((object == F_CURRVAL || object == F_LASTVAL) && some_sequence_caches)
		refuse_when_pooled("currval or lastval, where a sequence has a CACHE,");
}

/* The two functions have no hook around them, but an error that is on its way out can still be added to. */
static emit_log_hook_type next_log_hook;

static void on_log(ErrorData *message)
{
	if (pooled && message->sqlerrcode == ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE && message->funcname
	    && (strcmp(message->funcname, "currval_oid") == 0 || strcmp(message->funcname, "lastval") == 0))
		message->message =
		    psprintf("%s: with transaction pooling it lasts for one transaction, so use RETURNING, "
			     "or connect to the direct endpoint", message->message);
	if (next_log_hook)
		next_log_hook(message);
}

static bool prepared_here(const char *name)
{
	return list_member(prepared_names, makeString((char *)name));
}

static void on_utility(UTILITY_PARAMETERS)
{
	Node *statement = planned->utilityStmt;
	const char *released = IsA(statement, DeallocateStmt) ? ((DeallocateStmt *) statement)->name : NULL;

	/* Some drivers release their own statements so, which the server knows by pgbouncer's names, and other clients share. */
	if (pooled && released && !prepared_here(released))
		return;
	next_utility(UTILITY_ARGUMENTS);
	if (pooled && IsA(statement, PrepareStmt)) {
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

		prepared_names = lappend(prepared_names, makeString(pstrdup(((PrepareStmt *) statement)->name)));
		MemoryContextSwitchTo(caller);
	}
	is_seeded |= pooled && IsA(statement, VariableSetStmt) && ((VariableSetStmt *)statement)->name
	    && strcmp(((VariableSetStmt *)statement)->name, "seed") == 0;
}

static void on_transaction(XactEvent event, void *unused)
{
	ListCell *cell;

	if (!pooled || proc_exit_inprogress)
		return;
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) {
		look_at_sequences();
		return;
	}
	foreach(cell, prepared_names)
	    DropPreparedStatement(strVal(lfirst(cell)), false);
	prepared_names = NIL;
	if (!some_sequence_caches)
		ResetSequenceCaches();
	if (is_seeded)
		DirectFunctionCall1(setseed, Float8GetDatum(pg_prng_double(&pg_global_prng_state)));
	is_seeded = false;
}

void clear_leftovers(void)
{
	next_utility = hook_utility(on_utility);
	next_access_hook = object_access_hook;
	object_access_hook = on_access;
	next_log_hook = emit_log_hook;
	emit_log_hook = on_log;
	CacheRegisterSyscacheCallback(SEQRELID, on_sequence_change, 0);
	RegisterXactCallback(on_transaction, NULL);
}
