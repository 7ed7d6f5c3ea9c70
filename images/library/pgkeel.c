/*
 * The library that every pgkeel server preloads. Each file says what it adds to PostgreSQL, and why.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"

#include "pgkeel.h"

PG_MODULE_MAGIC;

Shared *shared;

static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

static void request_memory(void)
{
	if (next_request_hook)
		next_request_hook();
	RequestAddinShmemSpace(sizeof(Shared));
}

static void attach_memory(void)
{
	bool found;

	if (next_startup_hook)
		next_startup_hook();
	shared = ShmemInitStruct("pgkeel", sizeof(Shared), &found);
	memset(shared, 0, sizeof(Shared));
	pg_atomic_init_u32(&shared->direct_connections, 0);
	pg_atomic_init_u32(&shared->consumers, 0);
	pg_atomic_init_u64(&shared->last_migration, 0);
	SpinLockInit(&shared->typings_lock);
	for (size_t index = 0; index < lengthof(shared->last_runs); index++)
		SpinLockInit(&shared->last_runs[index].lock);
}

ProcessUtility_hook_type hook_utility(ProcessUtility_hook_type hook)
{
	ProcessUtility_hook_type next = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;

	ProcessUtility_hook = hook;
	return next;
}

void _PG_init(void)
{
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_memory;

	guard_commit_wait();
	guard_subscriptions();
	speed_up_imports();
	keep_archiver_answering();
	limit_connections();
	make_slots_fail_over();
	empower_admins();
	guard_admin_role();
	ease_database_commands();
	notice_migrations();
	renew_prepared_statements();
	watch_parameters();
	carry_settings();
	clear_leftovers();
	refuse_session_state();
}
