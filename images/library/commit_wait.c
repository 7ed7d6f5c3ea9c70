/*
 * Keeps a cancel, a timeout or pg_terminate_backend from ending a commit's wait for a standby.
 *
 * Every such wait, in two-phase commit too, is in SyncRepWaitForLSN. That has no hook, but it logs a warning just
 * before it gives up. At that point the process is still in the queue, holds its locks, and counts as running for
 * all snapshots. So the wait goes on inside the log hook, and a commit that nobody interrupts pays nothing.
 */
#include "postgres.h"

#include <sys/socket.h>
#include <unistd.h>

#include "access/xact.h"
#include "executor/spi.h"
#include "libpq/libpq-be.h"
#include "miscadmin.h"
#include "replication/syncrep.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/guc_tables.h"
#include "utils/wait_event.h"

#include "pgkeel.h"

/* The agent does not count a session with this wait event as a client. */
#define TERMINATED_WAIT_EVENT "SyncRepAfterTerminate"
#define SHUTDOWN_POLL_MS 100

static emit_log_hook_type next_log_hook;

/*
 * A fast shutdown takes no new standby, so the wait might never end. The postmaster signals the WAL writer after
 * all sessions: once that has gone, none of them runs another query. A server that is stopped in the instant of
 * its promotion never starts one, and the agent ends that shutdown.
 */
static bool all_sessions_are_ending(void)
{
#if PG_VERSION_NUM >= 180000
	ProcNumber writer = ProcGlobal->walwriterProc;

	return writer != INVALID_PROC_NUMBER && GetPGProcByNumber(writer)->pid == 0;
#else
	Latch *writer = ProcGlobal->walwriterLatch;

	return writer != NULL && writer->owner_pid == 0;
#endif
}

/* Without a word: an error would claim a rollback, and a warning would flush a buffered "INSERT 0 1". */
static void hang_up(void)
{
	whereToSendOutput = DestNone;
	if (MyProcPort != NULL)
		shutdown(MyProcPort->sock, SHUT_RDWR);
	ereport(LOG_SERVER_ONLY, errmsg("the session is terminated, but its commit goes on waiting for a standby"));
}

/* Returns false if the server shuts down first. */
static bool await_standby(void)
{
	uint32 wait_event = WAIT_EVENT_SYNC_REP;
	int wake_on = WL_LATCH_SET | WL_POSTMASTER_DEATH;
	bool terminated = false;

	if (!ProcDiePending)
		ereport(LOG_SERVER_ONLY,
			errmsg("the query is cancelled, but its commit goes on waiting for a standby"));
	for (;;) {
		ResetLatch(MyLatch);
		if (MyProc->syncRepState == SYNC_REP_WAIT_COMPLETE)
			return true;
		if (ProcDiePending && !terminated) {
			terminated = true;
			hang_up();
			wait_event = WaitEventExtensionNew(TERMINATED_WAIT_EVENT);
			wake_on |= WL_TIMEOUT;
		}
		if (terminated && all_sessions_are_ending())
			return false;
		/* An orderly exit would show the commit to the sessions that are left. */
		if (WaitLatch(MyLatch, wake_on, SHUTDOWN_POLL_MS, wait_event) & WL_POSTMASTER_DEATH)
			_exit(2);
	}
}

static bool gives_up_the_wait(const ErrorData *message)
{
	return message->elevel == WARNING && message->funcname && strcmp(message->funcname, "SyncRepWaitForLSN") == 0;
}

static void on_log(ErrorData *message)
{
	if (gives_up_the_wait(message)) {
		message->output_to_client = false;
		if (await_standby()) {
			message->output_to_server = false;
			/* A procedure has more to cancel. Any other statement is done, and must not report an error. */
			QueryCancelPending = SPI_inside_nonatomic_context();
			InterruptPending = true;
			return;
		}
	}
	if (next_log_hook)
		next_log_hook(message);
}

/* The hook sees only what goes to the server's log. In this setting, "log" ranks above "error". */
static bool keep_warnings(int *level, void **extra, GucSource source)
{
	if (*level > WARNING || *level == LOG)
		*level = WARNING;
	return true;
}

/*
 * An exiting session drops its temporary tables in a commit of its own, and heeds no signal by then. Nobody needs
 * that commit on a standby, and a wait for one would hold up a shutdown.
 */
static void exit_without_standby(XactEvent event, void *unused)
{
	if (event == XACT_EVENT_PRE_COMMIT && proc_exit_inprogress)
		synchronous_commit = SYNCHRONOUS_COMMIT_LOCAL_FLUSH;
}

void guard_commit_wait(void)
{
	struct config_enum *setting = (struct config_enum *)find_option("log_min_messages", false, false, ERROR);

	setting->check_hook = keep_warnings;
	/* The configuration file has been read by now. */
	keep_warnings(setting->variable, NULL, PGC_S_FILE);
	keep_warnings(&setting->reset_val, NULL, PGC_S_FILE);

	next_log_hook = emit_log_hook;
	emit_log_hook = on_log;
	RegisterXactCallback(exit_without_standby, NULL);
}
