/*
 * Keeps an archive command that waits from holding up DROP DATABASE, and the replay of it that a failover needs.
 *
 * That statement waits until every process has said that it has no file of the database open, which the archiver does
 * only between two commands. But pgkeel's command waits for as long as the repository is down, and on a standby for its
 * primary. So the command keeps sending a signal that PostgreSQL has no use for, and the archiver answers from there.
 */
#include "postgres.h"

#include <signal.h>

#include "miscadmin.h"
#include "storage/procsignal.h"
#include "utils/wait_event.h"

#include "pgkeel.h"

/* The archiver does nothing but wait for its child, so this interrupts none of its work. */
static void on_signal(SIGNAL_ARGS)
{
	if (MyBackendType == B_ARCHIVER && *my_wait_event_info == WAIT_EVENT_ARCHIVE_COMMAND
	    && ProcSignalBarrierPending)
		ProcessProcSignalBarrier();
}

void keep_archiver_answering(void)
{
	pqsignal(SIGWINCH, on_signal);
}
