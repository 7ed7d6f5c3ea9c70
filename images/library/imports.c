/*
 * Lets the subscription of an import keep up with a source on which many sessions commit at once.
 *
 * Its one worker would wait for the disk and a standby after each transaction. Here it commits without waiting, and waits
 * instead before it confirms anything to the source, which so sends again what a failover takes back. Nobody was told of those
 * commits: the database takes no writes yet.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "replication/logicalworker.h"
#include "replication/origin.h"
#include "replication/syncrep.h"
#include "replication/walreceiver.h"
#include "replication/worker_internal.h"

#include "pgkeel.h"

#define IMPORT_PREFIX "pgkeel_import_"

static WalReceiverFunctionsType patient_receiver;
static walrcv_send_fn next_send;

static void send_once_replicated(WalReceiverConn *source, const char *message, int length)
{
	/* This flushes the last commit, which may be that of an earlier worker. */
	replorigin_session_get_progress(true);
	HOLD_INTERRUPTS();
	SyncRepWaitForLSN(GetFlushRecPtr(NULL), false);
	RESUME_INTERRUPTS();
	/* Only the end of this process cuts that wait short. */
	CHECK_FOR_INTERRUPTS();
	next_send(source, message, length);
}

/* A worker that copies a table drops its slot after a commit, so its commits must wait. */
static bool follows_an_import(void)
{
	return IsLogicalWorker() && MySubscription != NULL && am_leader_apply_worker()
	    && strncmp(MySubscription->name, IMPORT_PREFIX, strlen(IMPORT_PREFIX)) == 0;
}

static void on_transaction(XactEvent event, void *unused)
{
	static int usual_level = -1;

	if (event == XACT_EVENT_PRE_COMMIT && follows_an_import()) {
		if (next_send == NULL) {
			patient_receiver = *WalReceiverFunctions;
			next_send = patient_receiver.walrcv_send;
			patient_receiver.walrcv_send = send_once_replicated;
			WalReceiverFunctions = &patient_receiver;
		}
		usual_level = synchronous_commit;
		synchronous_commit = SYNCHRONOUS_COMMIT_OFF;
	} else if ((event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT) && usual_level >= 0) {
		synchronous_commit = usual_level;
		usual_level = -1;
	}
}

void speed_up_imports(void)
{
	RegisterXactCallback(on_transaction, NULL);
}
