#ifndef PGKEEL_H
#define PGKEEL_H

#include "datatype/timestamp.h"
#include "libpq/pqcomm.h"
#include "port/atomics.h"
#include "storage/spin.h"
#include "tcop/utility.h"

#define ADMIN_ROLE "pgkeel_admin"

/* PostgreSQL's default for both ends of a replication connection. */
#define LOGICAL_TIMEOUT_MS 60000

/* By this name in an error, drivers know that they have to prepare a statement again. */
#define REVALIDATING_FUNCTION "RevalidateCachedQuery"

/* What ProcessUtility and its hooks take, and pass on. */
#define UTILITY_PARAMETERS PlannedStmt *planned, const char *text, bool read_only_tree, ProcessUtilityContext context, \
	ParamListInfo parameters, QueryEnvironment *environment, DestReceiver *receiver, QueryCompletion *completion
#define UTILITY_ARGUMENTS planned, text, read_only_tree, context, parameters, environment, receiver, completion

/* Returns the hook to call next. */
extern ProcessUtility_hook_type hook_utility(ProcessUtility_hook_type hook);

/* What a prepared statement returned when it last ran. */
typedef struct {
	slock_t lock;
	uint32 columns;
	uint64 statement;
	TimestampTz ran_at, ran_with_other_columns_at;
} LastRun;

/* How a statement's parameters were to be written when it was last parsed, and the last migration before that. */
typedef struct {
	uint64 statement;
	uint32 formats;
	TimestampTz migration;
} Typing;

typedef struct {
	pg_atomic_uint32 direct_connections;
	pg_atomic_uint32 consumers;
	pg_atomic_uint64 last_migration;
	LastRun last_runs[16384];
	slock_t typings_lock;
	Typing typings[16384], former_typings[4096];
} Shared;

extern Shared *shared;

/* Whether this session is one that pgbouncer lends to a client for each transaction. */
extern bool pooled;
extern void refuse_when_pooled(const char *what);

extern TimestampTz last_migration(void);
extern TimestampTz schema_known_to_client(void);
extern void note_that_client_knows_schema(void);
extern TimestampTz oldest_schema_shown_to_client(void);

extern uint64 hash_statement(const char *text);
extern void check_parameters(const char *text);

extern bool is_node(const SockAddr *address);

extern void guard_commit_wait(void);
extern void guard_subscriptions(void);
extern void speed_up_imports(void);
extern void keep_archiver_answering(void);
extern void limit_connections(void);
extern void carry_settings(void);
extern void refuse_session_state(void);
extern void clear_leftovers(void);
extern void notice_migrations(void);
extern void renew_prepared_statements(void);
extern void watch_parameters(void);
extern void ease_database_commands(void);
extern void make_slots_fail_over(void);
extern void empower_admins(void);
extern void guard_admin_role(void);

#endif
