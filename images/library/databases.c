/*
 * Makes the commands on whole databases work as on a plain server, which has no poolers, and the locale of its host.
 */
#include "postgres.h"

#include <signal.h>

#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/backend_status.h"

#include "pgkeel.h"

static ProcessUtility_hook_type next_utility;

/* The poolers keep sessions open that no client uses. The command itself waits for them to end. */
static void close_idle_pooled_sessions(const char *name)
{
	Oid database = get_database_oid(name, true);

	if (!OidIsValid(database) || database == MyDatabaseId
	    || !object_ownercheck(DatabaseRelationId, database, GetUserId()))
		return;
	pgstat_clear_backend_activity_snapshot();
	for (int index = 1; index <= pgstat_fetch_stat_numbackends(); index++) {
		PgBackendStatus *session = &pgstat_get_local_beentry_by_index(index)->backendStatus;

		if (session->st_databaseid == database && session->st_backendType == B_BACKEND
		    && session->st_state == STATE_IDLE && is_node(&session->st_clientaddr))
			kill(session->st_procpid, SIGTERM);
	}
}

static DefElem *option_of(CreatedbStmt *statement, const char *name)
{
	ListCell *cell;

	foreach(cell, statement->options) {
		DefElem *option = lfirst(cell);

		if (strcmp(option->defname, name) == 0 && option->arg != NULL)
			return option;
	}
	return NULL;
}

/* The templates have the built-in provider, with which a database would ignore its LC_COLLATE, and sort by code point. */
static bool wants_locale_of_libc(CreatedbStmt *statement)
{
	DefElem *template = option_of(statement, "template");

	return template && strcmp(defGetString(template), "template0") == 0
	    && (option_of(statement, "lc_collate") || option_of(statement, "locale"))
	    && !option_of(statement, "locale_provider") && !option_of(statement, "builtin_locale");
}

static void on_utility(UTILITY_PARAMETERS)
{
	Node *statement = planned->utilityStmt;

	if (IsA(statement, DropdbStmt))
		 close_idle_pooled_sessions(((DropdbStmt *)statement)->dbname);
	if (IsA(statement, RenameStmt) && ((RenameStmt *) statement)->renameType == OBJECT_DATABASE)
		close_idle_pooled_sessions(((RenameStmt *) statement)->subname);
	if (IsA(statement, CreatedbStmt)) {
		CreatedbStmt *creation;

		planned = copyObject(planned);
		creation = (CreatedbStmt *)planned->utilityStmt;
		if (option_of(creation, "template"))
			close_idle_pooled_sessions(defGetString(option_of(creation, "template")));
		if (wants_locale_of_libc(creation))
			creation->options =
			    lappend(creation->options, makeDefElem("locale_provider", (Node *)makeString("libc"), -1));
	}
	next_utility(UTILITY_ARGUMENTS);
}

void ease_database_commands(void)
{
	next_utility = hook_utility(on_utility);
}
