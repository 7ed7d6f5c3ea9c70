/*
 * Keeps a value from being read as another type than its client meant.
 *
 * A driver asks once for the types of a statement's parameters, and then sends their values in binary. pgbouncer prepares
 * the statement anew on each session, where a migration may have changed them: a timestamp would pass for a timestamptz,
 * and an integer for a real. Nothing makes every driver forget what it knows, so such a client is disconnected.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "port/pg_bswap.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pgkeel.h"

static post_parse_analyze_hook_type next_analysis_hook;
static emit_log_hook_type next_log_hook;

uint64 hash_statement(const char *text)
{
	uint64 hash = (uint64) MyDatabaseId << 32 | GetUserId();

	hash = hash_bytes_extended((const void *)namespace_search_path, strlen(namespace_search_path), hash);
	return hash_bytes_extended((const void *)text, strlen(text), hash);
}

/* PostgreSQL passes on no trace of these. But unless it has converted the text, they follow that in the Parse message. */
static uint64 add_declared_types(uint64 hash, const char *text)
{
	const char *end = text + strlen(text) + 1;
	uint16 count;

	if (pg_get_client_encoding() != GetDatabaseEncoding())
		return hash;
	memcpy(&count, end, sizeof(count));
	return hash_bytes_extended((const void *)end, sizeof(count) + pg_ntoh16(count) * sizeof(Oid), hash);
}

/*
 * Texts and labels are written alike, and PostgreSQL refuses an integer of the wrong size. An extension's type gets
 * a new id, but no new format, when the extension is dropped and created again.
 */
static uint32 binary_format_of(Oid type)
{
	Oid base = getBaseType(type);

	if (base == INT2OID || base == INT4OID)
		return INT8OID;
	if (base == VARCHAROID || base == BPCHAROID || type_is_enum(base))
		return TEXTOID;
	if (base >= FirstNormalObjectId && get_typtype(base) == TYPTYPE_BASE)
		return string_hash(format_type_be_qualified(base), 2 * NAMEDATALEN);
	return base;
}

static bool add_formats(Node *node, uint32 *formats)
{
	if (node && IsA(node, Param) && ((Param *)node)->paramkind == PARAM_EXTERN)
		*formats = hash_combine(*formats, binary_format_of(((Param *)node)->paramtype));
	if (node && IsA(node, Query))
		 return query_tree_walker((Query *)node, add_formats, formats, 0);
	return expression_tree_walker(node, add_formats, formats);
}

static Typing exchange(Typing *kept, const Typing *with)
{
	Typing before;

	SpinLockAcquire(&shared->typings_lock);
	before = *kept;
	if (with)
		*kept = *with;
	SpinLockRelease(&shared->typings_lock);
	return before;
}

static void note_typing(Query *query, const char *text)
{
	Typing now = {.migration = last_migration() }, before;
	uint64 statement;

	add_formats((Node *)query, &now.formats);
	if (now.formats == 0)
		return;
	statement = hash_statement(text);
	now.statement = add_declared_types(statement, text);
	before = exchange(&shared->typings[now.statement % lengthof(shared->typings)], &now);
	if (before.statement != now.statement || before.formats == now.formats || before.migration == now.migration)
		return;
	before.statement = statement;
	exchange(&shared->former_typings[statement % lengthof(shared->former_typings)], &before);
}

static void on_analysis(ParseState *state, Query *query, JumbleState *jumble)
{
	if (next_analysis_hook)
		next_analysis_hook(state, query, jumble);
	/* Only a Parse message gets here. */
	if (pooled && state->p_coerce_param_hook && state->p_sourcetext == debug_query_string && !ActivePortal
	    && query->commandType != CMD_UTILITY)
		note_typing(query, state->p_sourcetext);
}

void check_parameters(const char *text)
{
	uint64 statement = hash_statement(text);
	Typing former = exchange(&shared->former_typings[statement % lengthof(shared->former_typings)], NULL);

	if (former.statement == statement && oldest_schema_shown_to_client() <= former.migration)
		ereport(FATAL, errcode(ERRCODE_ADMIN_SHUTDOWN),
			errmsg("a migration has changed the types of a prepared statement's parameters: "
			       "connect again, or connect to the direct endpoint"));
}

/* Only the context tells these two errors from those of a COPY: "portal parameter $1", in any language. */
static bool is_parameter_of_wrong_size(const ErrorData *message)
{
	return message->elevel == ERROR && message->context && strchr(message->context, '$')
	    && (message->sqlerrcode == ERRCODE_PROTOCOL_VIOLATION
		|| message->sqlerrcode == ERRCODE_INVALID_BINARY_REPRESENTATION);
}

/* A driver would send the same value for ever. This is the one error after which each prepares again. */
static void on_log(ErrorData *message)
{
	if (pooled && is_parameter_of_wrong_size(message)) {
		message->sqlerrcode = ERRCODE_FEATURE_NOT_SUPPORTED;
		message->funcname = REVALIDATING_FUNCTION;
		message->message = psprintf("%s: after a migration, prepare the statement again, "
					    "or connect to the direct endpoint", message->message);
	}
	if (next_log_hook)
		next_log_hook(message);
}

void watch_parameters(void)
{
	next_log_hook = emit_log_hook;
	emit_log_hook = on_log;
	next_analysis_hook = post_parse_analyze_hook;
	post_parse_analyze_hook = on_analysis;
}
