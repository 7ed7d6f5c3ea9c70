/*
 * Gets every logical slot onto the standbys. PostgreSQL copies only those whose consumer has asked for it, which few
 * can, and only once the consumer has moved on.
 */
#include "postgres.h"

#include <unistd.h>

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xlogrecovery.h"
#include "fmgr.h"
#include "replication/slot.h"
#include "utils/builtins.h"
#include "utils/pg_lsn.h"

#include "pgkeel.h"

static emit_log_hook_type next_log_hook;

/* There is no hook for a slot. But whoever makes one, or starts to read from it, logs that while it holds the slot. */
static void on_log(ErrorData *message)
{
	ReplicationSlot *slot = MyReplicationSlot;

	if (message->elevel == LOG && slot && SlotIsLogical(slot) && !slot->data.failover
	    && slot->data.persistency != RS_TEMPORARY && !RecoveryInProgress()) {
		SpinLockAcquire(&slot->mutex);
		slot->data.failover = true;
		SpinLockRelease(&slot->mutex);
		ReplicationSlotMarkDirty();
	}
	if (next_log_hook)
		next_log_hook(message);
}

static bool has_wal_from(XLogRecPtr position)
{
	XLogSegNo first, oldest = XLogGetLastRemovedSegno() + 1;
	TimeLineID latest;

	XLByteToSeg(position, first, wal_segment_size);
	GetXLogReplayRecPtr(&latest);
	for (TimeLineID timeline = latest; timeline > 0 && first >= oldest; timeline--) {
		char path[MAXPGPATH];

		XLogFilePath(path, timeline, first, wal_segment_size);
		if (access(path, F_OK) == 0)
			return true;
	}
	return false;
}

/*
 * A standby starts its copy of a slot at the present, and waits for the original to get there. This moves an unfinished
 * copy back to the original's restart_lsn and catalog_xmin. The original has kept the primary from removing those rows,
 * so the standby has them too. PostgreSQL still checks that it can decode from there before it keeps the copy.
 */
PG_FUNCTION_INFO_V1(pgkeel_rewind_slot_copy);
Datum pgkeel_rewind_slot_copy(PG_FUNCTION_ARGS)
{
	const char *name = text_to_cstring(PG_GETARG_TEXT_PP(0));
	XLogRecPtr restart = PG_GETARG_LSN(1);
	TransactionId catalog_xmin = PG_GETARG_TRANSACTIONID(2);
	ReplicationSlot *slot;
	bool rewinds;

	/* A restartpoint takes the first lock to settle which WAL it keeps. */
	LWLockAcquire(ReplicationSlotAllocationLock, LW_EXCLUSIVE);
	LWLockAcquire(ReplicationSlotControlLock, LW_SHARED);
	slot = SearchNamedReplicationSlot(name, false);
	rewinds = slot && slot->data.synced && slot->data.persistency == RS_TEMPORARY && has_wal_from(restart);
	if (rewinds) {
		SpinLockAcquire(&slot->mutex);
		slot->data.restart_lsn = Min(slot->data.restart_lsn, restart);
		/* The worker tries again only if the original is ahead. */
		slot->data.confirmed_flush = Min(slot->data.confirmed_flush, restart);
		if (TransactionIdPrecedes(catalog_xmin, slot->data.catalog_xmin))
			slot->effective_catalog_xmin = slot->data.catalog_xmin = catalog_xmin;
		SpinLockRelease(&slot->mutex);
	}
	LWLockRelease(ReplicationSlotControlLock);
	ReplicationSlotsComputeRequiredXmin(false);
	ReplicationSlotsComputeRequiredLSN();
	LWLockRelease(ReplicationSlotAllocationLock);
	PG_RETURN_BOOL(rewinds);
}

void make_slots_fail_over(void)
{
	next_log_hook = emit_log_hook;
	emit_log_hook = on_log;
}
