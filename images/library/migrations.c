/*
 * Notes when the last migration was, after which what a pooler or its clients have prepared may be stale.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "pgkeel.h"

static bool migrates;

static ProcessUtility_hook_type next_utility;

TimestampTz last_migration(void)
{
	return pg_atomic_read_u64(&shared->last_migration);
}

static void note_migration(void)
{
	pg_atomic_write_u64(&shared->last_migration, GetCurrentTimestamp());
}

static bool changes_columns(AlterTableStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->cmds) {
		AlterTableType change = lfirst_node(AlterTableCmd, cell)->subtype;

		if (change == AT_AddColumn || change == AT_DropColumn || change == AT_AlterColumnType)
			return true;
	}
	return false;
}

/* Whether it may change a statement's columns or parameters, or a session's defaults. */
static bool is_migration(Node *statement)
{
	switch (nodeTag(statement)) {
	case T_AlterTableStmt:
		return changes_columns((AlterTableStmt *)statement);
	case T_DropStmt:
		return ((DropStmt *) statement)->removeType != OBJECT_INDEX;
	case T_ViewStmt:
		return ((ViewStmt *) statement)->replace;
	case T_RenameStmt:
	case T_AlterObjectSchemaStmt:
	case T_AlterRoleSetStmt:
	case T_AlterDatabaseSetStmt:
		return true;
	default:
		return false;
	}
}

static void on_utility(UTILITY_PARAMETERS)
{
	bool migration = is_migration(planned->utilityStmt);

	next_utility(UTILITY_ARGUMENTS);
	migrates |= migration;
}

/* Work with temporary tables is an application's everyday work, and a DROP IF EXISTS that finds nothing has no xid. */
static void on_transaction(XactEvent event, void *unused)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		return;
	if (migrates && event != XACT_EVENT_ABORT && !(MyXactFlags & XACT_FLAGS_ACCESSEDTEMPNAMESPACE)
	    && TransactionIdIsValid(GetTopTransactionIdIfAny()))
		note_migration();
	migrates = false;
}

/* A standby sees no statements, only that some column has changed. */
static void on_column_change(Datum unused, int cache, uint32 hash)
{
	if (pooled && RecoveryInProgress())
		note_migration();
}

static const char *show_last_migration(void)
{
	return psprintf(INT64_FORMAT, last_migration());
}

void notice_migrations(void)
{
	static int unused;

	DefineCustomIntVariable("pgkeel.last_migration", "When it changes, the agents renew the poolers' sessions.",
				NULL, &unused, 0, 0, 0, PGC_INTERNAL, GUC_NO_SHOW_ALL, NULL, NULL, show_last_migration);
	next_utility = hook_utility(on_utility);
	RegisterXactCallback(on_transaction, NULL);
	CacheRegisterSyscacheCallback(ATTNUM, on_column_change, 0);
}
