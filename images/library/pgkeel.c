/*
 * The library that every pgkeel server preloads: no commit succeeds, or shows to others, before a standby has it.
 * docs/failover.md says what it covers.
 */
#include "postgres.h"

#include "fmgr.h"

#include "pgkeel.h"

PG_MODULE_MAGIC;

void _PG_init(void)
{
	guard_commit_wait();
	guard_subscriptions();
}
