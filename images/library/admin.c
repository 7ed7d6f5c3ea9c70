/*
 * Lets the members of pgkeel_admin do the few things that PostgreSQL keeps for superusers, cannot grant, and that give
 * no way onto the host: publish all tables, make event triggers, and install the extensions that are listed here.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/binary_upgrade.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_event_trigger.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_publication.h"
#include "commands/alter.h"
#include "commands/event_trigger.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "pgkeel.h"

/* Besides those that are marked as trusted, which need no admin. */
static const char *const safe_extensions[] = {
	"address_standardizer", "address_standardizer_data_us", "amcheck", "autoinc", "bloom", "dblink",
	"earthdistance", "insert_username", "moddatetime", "pg_buffercache", "pg_cron", "pg_freespacemap", "pg_prewarm",
	"pg_stat_statements", "pg_visibility", "pgaudit", "pgrowlocks", "pgstattuple", "postgis", "postgis_raster",
	"postgis_sfcgal", "postgis_topology", "postgres_fdw", "sslinfo", "vector",
};

/* What a database and its extensions keep for superusers, but can grant. */
static const char *const grants =
    "DO $$ DECLARE what text; BEGIN FOR what IN "
    "SELECT 'EXECUTE ON FUNCTION ' || p.oid::regprocedure FROM pg_proc p "
    "WHERE proname ~ '^pg_(stat_reset|stat_statements_reset$|switch_wal$|replication_origin_)' AND proowner = 10 "
    "AND NOT has_function_privilege('" ADMIN_ROLE "', p.oid, 'EXECUTE') UNION ALL "
    "SELECT 'USAGE ON FOREIGN DATA WRAPPER ' || fdwname FROM pg_foreign_data_wrapper "
    "WHERE fdwname IN ('postgres_fdw', 'dblink_fdw') UNION ALL "
    "SELECT 'INSERT, UPDATE, DELETE ON ' || unnest(extconfig)::regclass FROM pg_extension WHERE extname = 'postgis' UNION ALL "
    "SELECT unnest('{USAGE ON SCHEMA cron, EXECUTE ON FUNCTION cron.schedule_in_database, EXECUTE ON FUNCTION cron.alter_job}'::text[]) "
    "FROM pg_extension WHERE extname = 'pg_cron' "
    "LOOP EXECUTE 'GRANT ' || what || ' TO " ADMIN_ROLE " WITH GRANT OPTION'; END LOOP; END $$";

static bool is_elevated;

static ProcessUtility_hook_type next_utility;
static needs_fmgr_hook_type next_function_hook;

static bool is_safe_extension(const char *name)
{
	for (size_t index = 0; index < lengthof(safe_extensions); index++)
		if (strcmp(safe_extensions[index], name) == 0)
			return true;
	return false;
}

static bool names_a_schema(List *published)
{
	ListCell *cell;

	foreach(cell, published) {
		PublicationObjSpecType type = lfirst_node(PublicationObjSpec, cell)->pubobjtype;

		if (type == PUBLICATIONOBJ_TABLES_IN_SCHEMA || type == PUBLICATIONOBJ_TABLES_IN_CUR_SCHEMA)
			return true;
	}
	return false;
}

static bool is_for_admins(Node *statement)
{
	switch (nodeTag(statement)) {
	case T_CreatePublicationStmt:
		return ((CreatePublicationStmt *) statement)->for_all_tables
		    || names_a_schema(((CreatePublicationStmt *) statement)->pubobjects);
	case T_AlterPublicationStmt:
		return names_a_schema(((AlterPublicationStmt *) statement)->pubobjects);
	case T_CreateExtensionStmt:
		return is_safe_extension(((CreateExtensionStmt *) statement)->extname);
	case T_AlterExtensionStmt:
		return is_safe_extension(((AlterExtensionStmt *) statement)->extname);
	case T_CreateEventTrigStmt:
		/* One for logins would run as every superuser who logs in. */
		return strcmp(((CreateEventTrigStmt *) statement)->eventname, "login") != 0;
	default:
		return false;
	}
}

/* Its id is invalid while the object does not exist. */
static ObjectAddress created_by(Node *statement)
{
	ObjectAddress object = InvalidObjectAddress;

	if (IsA(statement, CreatePublicationStmt))
		ObjectAddressSet(object, PublicationRelationId,
				 get_publication_oid(((CreatePublicationStmt *) statement)->pubname, true));
	/* pg_cron writes to its tables as its owner, so it stays the superuser's. */
	if (IsA(statement, CreateExtensionStmt) && strcmp(((CreateExtensionStmt *) statement)->extname, "pg_cron") != 0)
		ObjectAddressSet(object, ExtensionRelationId,
				 get_extension_oid(((CreateExtensionStmt *) statement)->extname, true));
	if (IsA(statement, CreateEventTrigStmt))
		ObjectAddressSet(object, EventTriggerRelationId,
				 get_event_trigger_oid(((CreateEventTrigStmt *) statement)->trigname, true));
	return object;
}

/* An extension's script looks functions up in a schema where the admin may have put some. This hook sees each first. */
static bool on_function(Oid function)
{
	if (is_elevated) {
		Oid owner = DatumGetObjectId(GetSysCacheOid1(PROCOID, Anum_pg_proc_proowner, function));

		if (!superuser_arg(owner))
			ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("function %s is no superuser's, and must not run as one",
				       get_func_name(function)));
	}
	return next_function_hook && next_function_hook(function);
}

/* They are recorded as initial privileges, which pg_dump leaves out: only a superuser could restore them. */
static void grant_to_admins(void)
{
	int level = NewGUCNestLevel();

	RestrictSearchPath();
	SPI_connect();
	binary_upgrade_record_init_privs = true;
	SPI_execute(grants, false, 0);
	SPI_finish();
	AtEOXact_GUC(false, level);
}

static void run_as_superuser(UTILITY_PARAMETERS)
{
	Node *statement = planned->utilityStmt;
	bool existed = OidIsValid(created_by(statement).objectId);
	Oid caller;
	int security;

	/* An error takes this back by itself. */
	GetUserIdAndSecContext(&caller, &security);
	is_elevated = !superuser();
	if (is_elevated)
		SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, security | SECURITY_LOCAL_USERID_CHANGE);
	next_utility(UTILITY_ARGUMENTS);
	CommandCounterIncrement();
	if (!existed && OidIsValid(created_by(statement).objectId))
		AlterObjectOwner_internal(created_by(statement).classId, created_by(statement).objectId, caller);
	if (IsA(statement, CreateExtensionStmt))
		grant_to_admins();
	SetUserIdAndSecContext(caller, security);
}

static void on_utility(UTILITY_PARAMETERS)
{
	Node *statement = planned->utilityStmt;
	bool is_ddl = command_tag_event_trigger_ok(CreateCommandTag(statement)) || IsA(statement, CreateEventTrigStmt);
	Oid admins = is_ddl ? get_role_oid(ADMIN_ROLE, true) : InvalidOid;
	bool triggers = event_triggers, elevated = is_elevated, initial = binary_upgrade_record_init_privs;

	if (!OidIsValid(admins)
	    || !(superuser() || (is_for_admins(statement) && has_privs_of_role(GetUserId(), admins)))) {
		next_utility(UTILITY_ARGUMENTS);
		return;
	}
	PG_TRY();
	{
		/* An admin's trigger would run as the superuser. */
		event_triggers = false;
		if (superuser() && (is_elevated || !IsA(statement, CreateExtensionStmt)))
			next_utility(UTILITY_ARGUMENTS);
		else
			run_as_superuser(UTILITY_ARGUMENTS);
	}
	PG_FINALLY();
	{
		event_triggers = triggers;
		is_elevated = elevated;
		binary_upgrade_record_init_privs = initial;
	}
	PG_END_TRY();
}

void empower_admins(void)
{
	next_utility = hook_utility(on_utility);
	next_function_hook = needs_fmgr_hook;
	needs_fmgr_hook = on_function;
}
