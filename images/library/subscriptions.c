/*
 * Keeps a subscription from confirming to its publisher what no standby has. The publisher never sends that again,
 * so a failover would lose it without an error.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "replication/logicalworker.h"
#include "replication/syncrep.h"
#include "replication/walreceiver.h"
#include "replication/worker_internal.h"
#include "utils/guc_tables.h"

#include "pgkeel.h"

/* A worker takes this setting from its subscription, where "off" is the default. "local" is left as a way out. */
static bool commit_synchronously(int *level, void **extra, GucSource source)
{
	if (IsLogicalWorker() && *level == SYNCHRONOUS_COMMIT_OFF)
		*level = SYNCHRONOUS_COMMIT_ON;
	return true;
}

/* A new worker confirms all that it finds applied. After a crash, that includes a commit that was still waiting. */
static void await_earlier_commits(XactEvent event, void *unused)
{
	static bool awaited;

	if (event == XACT_EVENT_COMMIT && MySubscription != NULL && !awaited) {
		awaited = true;
		SyncRepWaitForLSN(GetFlushRecPtr(NULL), false);
	}
}

/* The server's own is a few seconds, for its standbys. A publisher that decodes a large transaction is silent for longer. */
static void be_patient_with_publisher(XactEvent event, void *unused)
{
	if (event == XACT_EVENT_COMMIT && MySubscription != NULL && wal_receiver_timeout < LOGICAL_TIMEOUT_MS)
		SetConfigOption("wal_receiver_timeout", CppAsString2(LOGICAL_TIMEOUT_MS), PGC_SIGHUP, PGC_S_OVERRIDE);
}

void guard_subscriptions(void)
{
	struct config_enum *setting = (struct config_enum *)find_option("synchronous_commit", false, false, ERROR);

	setting->check_hook = commit_synchronously;
	RegisterXactCallback(await_earlier_commits, NULL);
	RegisterXactCallback(be_patient_with_publisher, NULL);
}
