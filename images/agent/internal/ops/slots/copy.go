package slots

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/alert"
	"pgkeel/agent/internal/model/spec"
)

// original is a slot of the primary's.
type original struct{ Name, Restart, CatalogXmin string }

func readOriginals(ctx context.Context, conn *pgx.Conn) ([]original, error) {
	rows, _ := conn.Query(ctx, `
		SELECT slot_name, restart_lsn::text, catalog_xmin::text FROM pg_replication_slots
		WHERE failover AND invalidation_reason IS NULL AND confirmed_flush_lsn IS NOT NULL ORDER BY slot_name`) // CollectRows has the error
	return pgx.CollectRows(rows, pgx.RowToStructByPos[original])
}

// withoutCopy leaves those that a promotion of this standby would lose.
func withoutCopy(ctx context.Context, standby *pgx.Conn, originals []original) ([]original, error) {
	var copied []string
	err := standby.QueryRow(ctx, `SELECT ARRAY(SELECT slot_name::text FROM pg_replication_slots WHERE synced AND NOT temporary AND invalidation_reason IS NULL)`).Scan(&copied)
	return slices.DeleteFunc(originals, func(slot original) bool { return slices.Contains(copied, slot.Name) }), err
}

// Uncopied names the primary's slots that this standby lacks.
func Uncopied(ctx context.Context, c spec.Config, primary, standby string) (names []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timing().DeadConnection())
	defer cancel()
	var slots []original
	err = session.Node(c, primary).Once(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		slots, err = readOriginals(ctx, conn)
		return err
	})
	if err == nil && len(slots) > 0 {
		err = session.Node(c, standby).Once(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
			slots, err = withoutCopy(ctx, conn, slots)
			return err
		})
	}
	for _, slot := range slots {
		names = append(names, slot.Name)
	}
	return names, err
}

// copy helps a standby's worker along. It waits for a new slot, and raises an alert for one that takes too long.
func (k *Keeper) copy(ctx context.Context, conn *pgx.Conn, primary string, wanted bool) (alerts []alert.Alert, waits bool, err error) {
	// A former primary's own slots would be in the way of the copies.
	if _, err := conn.Exec(ctx, `SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE failover AND NOT synced AND NOT active`); err != nil {
		return nil, false, err
	}
	// The worker must also run to drop the last copy.
	var hasCopies bool
	if err := conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_replication_slots WHERE synced)`).Scan(&hasCopies); err != nil {
		return nil, false, err
	}
	if k.server.CopySlots(wanted || hasCopies); !wanted && !hasCopies {
		k.peers[primary].Close(ctx)
		return nil, false, nil
	}

	var slots []original
	if k.peers[primary].Do(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		slots, err = readOriginals(ctx, conn)
		return err
	}) != nil {
		return nil, false, nil //nolint:nilerr // the status tells of a primary that does not answer in other words
	}
	if slots, err = withoutCopy(ctx, conn, slots); err != nil {
		return nil, false, err
	}
	earlier := k.uncopiedSince
	k.uncopiedSince = map[string]time.Time{}
	for _, slot := range slots {
		if k.uncopiedSince[slot.Name] = earlier[slot.Name]; earlier[slot.Name].IsZero() {
			k.uncopiedSince[slot.Name] = time.Now()
		}
		if time.Since(k.uncopiedSince[slot.Name]) < Patience {
			waits = true
		} else {
			alerts = append(alerts, k.uncopiedAlert(slot.Name))
		}
		err = errors.Join(err, k.rewind(ctx, conn, primary, slot))
	}
	return alerts, waits, errors.Join(err, wakeWorker(ctx, conn))
}

// rewind has an unfinished copy start where its original does. Where transactions were under way at that point, decoding
// takes a snapshot that only the primary has stored.
func (k *Keeper) rewind(ctx context.Context, conn *pgx.Conn, primary string, slot original) error {
	var rewound bool
	err := conn.QueryRow(ctx, `SELECT pgkeel.rewind_slot_copy($1, $2::text::pg_lsn, $3::text::xid)`, slot.Name, slot.Restart, slot.CatalogXmin).Scan(&rewound)
	if err != nil || !rewound {
		return err
	}
	file := "pg_logical/snapshots/" + strings.Replace(slot.Restart, "/", "-", 1) + ".snap"
	var snapshot []byte
	err = k.peers[primary].Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT pg_read_binary_file($1, true)`, file).Scan(&snapshot)
	})
	if err != nil || snapshot == nil {
		return err
	}
	return disk.WriteFile(filepath.Join(paths.Data, file), snapshot)
}

// wakeWorker cuts its nap short, which grows to 30 s.
func wakeWorker(ctx context.Context, conn *pgx.Conn) error {
	var pids []int
	err := conn.QueryRow(ctx, `SELECT ARRAY(SELECT pid FROM pg_stat_activity WHERE backend_type = 'slotsync worker')`).Scan(&pids)
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGUSR1) // one that has just ended needs no waking
	}
	return err
}

func (k *Keeper) uncopiedAlert(slot string) alert.Alert {
	return alert.Alert{
		Name:    alert.SlotAtRisk,
		Summary: fmt.Sprintf("%s has no copy of the replication slot %q, which would be lost if that node became the primary.", k.config.Self, slot),
		Action:  "Let the slot's consumer catch up: the copy is made once the slot needs no WAL from before that node was cloned.",
	}
}
