/*
 * Makes a client's settings and role follow it from one of pgbouncer's sessions to the next, and reach no other client.
 *
 * pgbouncer keeps, for each client and each session, the last value that the server has reported of a parameter. Before
 * it lends a session, it SETs those that differ. So after a transaction that changed a setting, this file reports all of
 * the client's settings as the value of pgkeel.session_N; and when pgbouncer SETs those, it puts them in force.
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "replication/walsender.h"
#include "storage/ipc.h"
#include "utils/guc_tables.h"
#include "utils/memutils.h"
#include "utils/timeout.h"
#include "utils/varlena.h"

#include "pgkeel.h"
#include "setting_list.h"

/* pgbouncer drops a value of more than 125 bytes without a word, so the text is cut up. The agent has it track all parts. */
#define PART_NAME "pgkeel.session_"
#define PARTS 16
#define PART_SIZE 120
/* The text of a client that has run no transaction, and of a session that has served none. */
#define NEW "new"
/* Reported for a parameter that a client may give at login, so that pgbouncer SETs just those that it did give. */
#define NOT_GIVEN "(see SHOW)"
/* These travel with the settings: the last migration that the client has heard of, and the last before any of its sessions began. */
#define SCHEMA_AS_OF "pgkeel.as_of"
#define SCHEMA_SINCE "pgkeel.since"

typedef char Text[PARTS * PART_SIZE + 1];

bool pooled;

/* The settings in force as pgbouncer knows them, and those that the transaction's commit makes so. */
static Text committed, pending;
static bool is_pending;
/* The parts that pgbouncer has SET in this transaction, on top of the committed ones. */
static char received[PARTS][PART_SIZE + 1];
static bool is_handover;
/* Those that PostgreSQL itself reports and pgbouncer tracks. Only their values at login need carrying. */
static List *reported_settings;
static TimestampTz migration_before_session;

static char *login_parameters;
static bool marker;
static ProcessUtility_hook_type next_utility;

static void report(const char *name, const char *value)
{
	StringInfoData message;

	pq_beginmessage(&message, 'S');
	pq_sendstring(&message, name);
	pq_sendstring(&message, value);
	pq_endmessage(&message);
}

static char *part_of(const char *text, int number)
{
	return pnstrdup(text + Min(strlen(text), (size_t)number * PART_SIZE), PART_SIZE);
}

static void report_text(const char *text)
{
	for (int number = 0; number < PARTS; number++)
		if (!pooled || strcmp(part_of(text, number), part_of(committed, number)) != 0)
			report(psprintf(PART_NAME "%d", number), part_of(text, number));
	strlcpy(committed, text, sizeof(Text));
}

/* pgbouncer's connect_query asks for this. */
static void become_pooled(void)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	List *names;
	ListCell *cell;

	/* PostgreSQL 18 reports it, but pgbouncer can restore neither an empty one, as pg_dump's, nor a long one. */
	find_option("search_path", false, false, ERROR)->flags &= ~GUC_REPORT;
	SplitIdentifierString(pstrdup(login_parameters), ',', &names);
	foreach(cell, names) {
		struct config_generic *setting = find_option(lfirst(cell), false, true, ERROR);

		if (setting != NULL && setting->flags & GUC_REPORT)
			reported_settings = lappend(reported_settings, setting);
		else
			report(lfirst(cell), NOT_GIVEN);
	}
	MemoryContextSwitchTo(caller);
	report_text(NEW);
	migration_before_session = last_migration();
	pooled = true;
}

static List *settings_in(const char *text)
{
	return strcmp(text, NEW) == 0 ? NIL : parse_settings(text);
}

static TimestampTz migration_in(List *settings, const char *name, TimestampTz otherwise)
{
	Setting *migration = find_setting(settings, name);

	return migration && migration->at_login ? strtoi64(migration->at_login, NULL, 10) : otherwise;
}

TimestampTz schema_known_to_client(void)
{
	return migration_in(settings_in(committed), SCHEMA_AS_OF, last_migration());
}

TimestampTz oldest_schema_shown_to_client(void)
{
	return migration_in(settings_in(committed), SCHEMA_SINCE, migration_before_session);
}

void note_that_client_knows_schema(void)
{
	List *settings = settings_in(committed);

	add_setting(&settings, SCHEMA_AS_OF)->at_login = psprintf(INT64_FORMAT, last_migration());
	report_text(format_settings(settings));
}

static void set(const char *name, const char *value, GucAction action)
{
	set_config_option(name, value, superuser()? PGC_SUSET : PGC_USERSET, PGC_S_SESSION, action, true, ERROR, false);
}

/*
 * PostgreSQL would go back to the server's default, since this session has not seen the client's login. Whatever a client
 * gave there always counts as SET between its statements, so one that does not has just been reset.
 */
static void complete_resets(GucAction action)
{
	ListCell *cell;

	foreach(cell, settings_in(committed)) {
		Setting *setting = lfirst(cell);
		struct config_generic *now = find_option(setting->name, true, false, ERROR);

		if (setting->at_login && now->source < PGC_S_SESSION)
			set(setting->name, setting->at_login, now->stack
			    && now->stack->state == GUC_LOCAL ? GUC_ACTION_LOCAL : action);
	}
}

/* What a SET has left behind a later SET LOCAL. */
static const char *masked_value(struct config_generic *setting)
{
	union config_var_val value = setting->stack->masked.val;

	switch (setting->vartype) {
	case PGC_BOOL:
		return value.boolval ? "on" : "off";
	case PGC_INT:
		return psprintf("%d", value.intval);
	case PGC_REAL:
		return psprintf("%g", value.realval);
	case PGC_ENUM:
		return config_enum_lookup_by_value((struct config_enum *)setting, value.enumval);
	default:
		return value.stringval;
	}
}

static const char *session_value(struct config_generic *setting)
{
	if (setting->stack && setting->stack->state == GUC_SET_LOCAL)
		return masked_value(setting);
	return setting->source < PGC_S_SESSION ? NULL : pstrdup(GetConfigOption(setting->name, false, false));
}

/* PostgreSQL keeps the head of its list of changed settings to itself, but the one that changes last leads to all others. */
static List *changed_for_the_session(void)
{
	static struct config_generic *last;
	List *changed = NIL;

	if (last == NULL)
		last = find_option("pgkeel.marker", false, false, ERROR);
	set_config_with_handle(last->name, last, "on", PGC_INTERNAL, PGC_S_SESSION, InvalidOid, GUC_ACTION_LOCAL, true,
			       ERROR, false);
	for (slist_node * link = last->stack_link.next; link != NULL; link = link->next) {
		struct config_generic *setting = slist_container(struct config_generic, stack_link, link);
		bool lasts = setting->stack->state == GUC_SET || setting->stack->state == GUC_SET_LOCAL;

		if (lasts && !(setting->flags & (GUC_NO_RESET | GUC_REPORT)))
			changed = lappend(changed, setting);
	}
	return changed;
}

/* At a new client's first handover, pgbouncer has SET what the client gave at login. */
static List *settings_at_login(List *changed)
{
	List *settings = NIL;
	ListCell *cell;

	foreach(cell, changed) {
		struct config_generic *given = lfirst(cell);

		add_setting(&settings, given->name)->at_login = session_value(given);
	}
	foreach(cell, reported_settings) {
		struct config_generic *given = lfirst(cell);
		const char *value = is_handover || given->stack == NULL ? session_value(given) : NULL;

		if (value && strcmp(value, GetConfigOptionResetString(given->name)) != 0)
			add_setting(&settings, given->name)->at_login = value;
	}
	add_setting(&settings, SCHEMA_AS_OF)->at_login = psprintf(INT64_FORMAT, last_migration());
	return settings;
}

static void put_in_force(List *settings)
{
	Setting *role = find_setting(settings, "role");
	ListCell *cell;

	/* The role goes first and comes last, so that it has no say in the others. */
	set("role", NULL, GUC_ACTION_SET);
	foreach(cell, settings_in(committed)) {
		Setting *old = lfirst(cell);

		if (!list_member_ptr(reported_settings, find_option(old->name, true, false, ERROR)))
			set(old->name, NULL, GUC_ACTION_SET);
	}
	foreach(cell, settings) {
		Setting *new = lfirst(cell);

		/* pgbouncer has seen to its value, but has not SET one that the session had already. */
		if (list_member_ptr(reported_settings, find_option(new->name, true, false, ERROR)))
			set(new->name, pstrdup(GetConfigOption(new->name, false, false)), GUC_ACTION_SET);
		else if (new != role)
			set(new->name, new->value ? new->value : new->at_login, GUC_ACTION_SET);
	}
	if (role != NULL)
		set("role", role->value ? role->value : role->at_login, GUC_ACTION_SET);
}

static List *hand_over(List *changed)
{
	StringInfo text = makeStringInfo();
	List *settings;

	for (int number = 0; number < PARTS; number++)
		appendStringInfoString(text, received[number]);
	settings = strcmp(text->data, NEW) == 0 ? settings_at_login(changed) : parse_settings(text->data);
	put_in_force(settings);
	return settings;
}

static List *note_changes(List *changed)
{
	List *settings = strcmp(committed, NEW) == 0 ? settings_at_login(NIL) : parse_settings(committed);
	ListCell *cell;

	foreach(cell, changed) {
		struct config_generic *setting = lfirst(cell);

		if (strcmp(setting->name, SCHEMA_AS_OF) != 0 && strcmp(setting->name, SCHEMA_SINCE) != 0)
			add_setting(&settings, setting->name)->value = session_value(setting);
	}
	if (changed != NIL)
		complete_resets(GUC_ACTION_SET);
	return settings;
}

/* set_config can do that too, and passes no hook. */
static bool has_reset_a_reported_setting(void)
{
	ListCell *cell;

	foreach(cell, reported_settings) {
		struct config_generic *setting = lfirst(cell);

		if (setting->stack && setting->source < PGC_S_SESSION)
			return true;
	}
	return false;
}

static void before_commit(void)
{
	List *changed = changed_for_the_session(), *settings;
	TimestampTz since;
	char *text;

	if (!is_handover && has_reset_a_reported_setting())
		complete_resets(GUC_ACTION_SET);
	if (changed == NIL && !is_handover && strcmp(committed, NEW) != 0)
		return;
	settings = is_handover ? hand_over(changed) : note_changes(changed);
	since = Min(migration_in(settings, SCHEMA_SINCE, DT_NOEND), migration_before_session);
	add_setting(&settings, SCHEMA_SINCE)->at_login = psprintf(INT64_FORMAT, since);
	text = format_settings(settings);
	if (strlen(text) >= sizeof(Text))
		refuse_when_pooled(psprintf("a session with more than %d bytes of settings", PARTS * PART_SIZE));
	strlcpy(pending, text, sizeof(Text));
	is_pending = true;
}

static void on_transaction(XactEvent event, void *unused)
{
	static bool announced;

	if (!pooled || proc_exit_inprogress)
		return;
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) {
		/* pgbouncer takes what connect_query leaves for the text of every new client. */
		if (announced)
			before_commit();
		announced = true;
		return;
	}
	if (is_pending && (event == XACT_EVENT_COMMIT || event == XACT_EVENT_PREPARE))
		report_text(pending);
	is_pending = is_handover = false;
}

static void begin_handover(void)
{
	if (is_handover)
		return;
	is_handover = true;
	for (int number = 0; number < PARTS; number++)
		strlcpy(received[number], part_of(committed, number), sizeof(received[number]));
	/* These are still the last client's. */
	disable_timeout(STATEMENT_TIMEOUT, false);
	disable_timeout(TRANSACTION_TIMEOUT, false);
}

/* As in "SET name='value';". */
static bool is_in_poolers_style(const char *text)
{
	return strncmp(text, "SET ", 4) == 0 && text[4 + strcspn(text + 4, " =")] == '='
	    && text[strlen(text) - 1] == ';';
}

/* Returns whether the statement was for this file alone. */
static bool take_from_pooler(VariableSetStmt *statement, const char *text)
{
	unsigned number;

	if (statement->kind != VAR_SET_VALUE)
		return false;
	if (strcmp(statement->name, "pgkeel.pooled") == 0) {
		/* A replication connection has its session to itself. */
		if (!pooled && !am_walsender)
			become_pooled();
		return true;
	}
	if (pooled && sscanf(statement->name, PART_NAME "%u", &number) == 1 && number < PARTS) {
		begin_handover();
		strlcpy(received[number], ExtractSetVariableArgs(statement), sizeof(received[number]));
		return true;
	}
	/* A new client and a new session do not differ in their text, so only pgbouncer's way of writing tells. */
	if (pooled && strcmp(committed, NEW) == 0 && is_in_poolers_style(text))
		begin_handover();
	return false;
}

static void on_utility(UTILITY_PARAMETERS)
{
	Node *statement = planned->utilityStmt;
	VariableSetStmt *change = IsA(statement, VariableSetStmt) ? (VariableSetStmt *)statement : NULL;

	if (change && take_from_pooler(change, text))
		return;
	next_utility(UTILITY_ARGUMENTS);
	if (pooled && !is_handover && (change || IsA(statement, DiscardStmt)))
		complete_resets(change && change->is_local ? GUC_ACTION_LOCAL : GUC_ACTION_SET);
}

void carry_settings(void)
{
	DefineCustomStringVariable("pgkeel.login_parameters", "Those that pgbouncer tracks.", NULL, &login_parameters,
				   "", PGC_SIGHUP, GUC_NO_SHOW_ALL, NULL, NULL, NULL);
	DefineCustomBoolVariable("pgkeel.marker", "For pgkeel's library alone.", NULL, &marker, false, PGC_INTERNAL,
				 GUC_NO_SHOW_ALL, NULL, NULL, NULL);
	next_utility = hook_utility(on_utility);
	RegisterXactCallback(on_transaction, NULL);
}
