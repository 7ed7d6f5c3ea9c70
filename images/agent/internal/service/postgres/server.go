package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/host/systemd"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/model/wal"
)

const (
	unit systemd.Unit = "pgkeel-postgresql.service"
	// ticket is used up by each start. Without it the unit refuses, so only the agent starts it.
	ticket  = paths.Run + "/start-ticket"
	pidFile = paths.Data + "/postmaster.pid"
	// pollInterval is the pause between two looks at something that takes milliseconds.
	pollInterval = 5 * time.Millisecond
)

// Server is the node's PostgreSQL.
type Server struct {
	config spec.Config
	local  session.Target
	// main is the session of the agent's main loop.
	main      *session.Session
	copySlots atomic.Bool

	// The rest belongs to that loop too.
	rendered conf.Settings
	overlay  conf.Settings
	floor    floor
	floored  bool
	pending  pendingRestart
	// exited is set if the last look found no postmaster.
	exited bool

	archiveTimeoutOff, copyingSlots bool
}

// New returns the server of the configured node.
func New(c spec.Config) *Server {
	local := session.Local(c, session.Database)
	s := &Server{config: c, local: local, main: local.Keep(c.Timing().Request()), exited: true}
	s.CopySlots(wasCopyingSlots())
	return s
}

// Render writes the configuration that follows from the spec and the node's state.
func (s *Server) Render(state report.State) (changed bool, err error) {
	// repmgr writes replication settings here, and they would override a fence.
	auto := paths.Data + "/postgresql.auto.conf"
	if info, err := os.Stat(auto); err == nil && info.Size() > 0 && !state.Rebuilding {
		if err := os.Truncate(auto, 0); err != nil {
			return false, err
		}
		changed = true
	}
	s.rendered = settings(s.config, state)
	maps.Copy(s.rendered, s.overlay)
	if s.archiveTimeoutOff = archiveTimeoutIsSuspended(); s.archiveTimeoutOff {
		s.rendered["archive_timeout"] = 0
	}
	if s.copyingSlots = s.copySlots.Load(); s.copyingSlots && state.Upstream != "" {
		s.rendered[syncSlots], s.rendered["hot_standby_feedback"] = "on", "on"
	}
	s.floored = s.floor.raise(s.rendered)
	written, err := conf.Files{
		configFile: s.rendered.String(),
		hbaFile:    hba(s.config, state),
	}.Write()
	return changed || written, err
}

// Overlay makes the next renderings put these settings over all others.
func (s *Server) Overlay(settings conf.Settings) { s.overlay = settings }

// NeedsRender reports whether the last observation has changed what Render would write.
func (s *Server) NeedsRender() bool {
	return s.floor.moved || s.archiveTimeoutOff != archiveTimeoutIsSuspended() || s.copyingSlots != s.copySlots.Load()
}

// Floored reports whether this standby runs with a higher limit than the spec's, as its primary still does.
func (s *Server) Floored() bool { return s.floored }

// Start returns at once. The next observations tell how it went.
func (s *Server) Start(ctx context.Context) error {
	if err := errors.Join(removeStalePid(), RestoreConfig(), conf.Restore()); err != nil {
		return err
	}
	if _, err := (conf.Files{ticket: "", startedFile: s.rendered.String()}).Write(); err != nil {
		return err
	}
	s.pending = pendingRestart{}
	return unit.Start(ctx)
}

// removeStalePid is for a server that systemd has seen end. After a reboot its number may belong
// to a pooler, and PostgreSQL would take that for a running server.
func removeStalePid() error {
	text, err := os.ReadFile(pidFile)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	pid, _, _ := strings.Cut(string(text), "\n")
	if name, err := os.ReadFile("/proc/" + pid + "/comm"); err == nil && string(name) == "postgres\n" {
		return fmt.Errorf("a PostgreSQL that pgkeel did not start runs as process %s: stop it", pid)
	}
	return os.Remove(pidFile)
}

// Hangup asks a server that may not answer yet to read its configuration again.
func (s *Server) Hangup() error { return signal(syscall.SIGHUP) }

// Reload returns once the server has read its configuration again.
func (s *Server) Reload(ctx context.Context) error {
	return s.main.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		if err := reload(ctx, conn); err != nil {
			return err
		}
		pending, err := readPendingRestart(ctx, conn, s.rendered)
		if err == nil {
			s.pending = pending
		}
		return err
	})
}

// ResumeReplay lets a fenced standby drain its WAL, whatever a DBA or a dump has done to hold it up.
func (s *Server) ResumeReplay(ctx context.Context) error {
	return s.main.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		// Replay that already waits for a lock does not read the fence's settings.
		_, err := conn.Exec(ctx, EndDump+`; `+Unpause)
		return err
	})
}

// replayIsBlocked is true while the startup process waits for a query.
const replayIsBlocked = `EXISTS (SELECT FROM pg_stat_get_activity(NULL) WHERE backend_type = 'startup'
	AND (wait_event_type IN ('Lock', 'BufferPin') OR wait_event LIKE 'RecoveryConflict%'))`

// UnblockReplay ends every transaction, since PostgreSQL does not tell which one a snapshot or a pin belongs to.
func (s *Server) UnblockReplay(ctx context.Context) error {
	return s.main.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `
			SELECT pg_terminate_backend(pid) FROM pg_stat_activity
			WHERE backend_type = 'client backend' AND pid <> pg_backend_pid() AND state <> 'idle' AND `+replayIsBlocked)
		return err
	})
}

func reload(ctx context.Context, conn *pgx.Conn) error {
	var before time.Time
	if err := conn.QueryRow(ctx, `SELECT pg_conf_load_time() FROM pg_reload_conf()`).Scan(&before); err != nil {
		return err
	}
	return await(ctx, conn, `SELECT pg_conf_load_time() <> $1`, before)
}

// await repeats a query until it returns true.
func await(ctx context.Context, conn *pgx.Conn, query string, args ...any) error {
	for {
		var done bool
		if err := conn.QueryRow(ctx, query, args...).Scan(&done); err != nil || done {
			return err
		}
		time.Sleep(pollInterval)
	}
}

// Promote ends recovery. The slots come first, to keep the WAL that the other nodes will ask for.
func (s *Server) Promote(ctx context.Context) error {
	return s.local.Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		if err := reconcileSlots(ctx, conn, s.config, s.config.DataNodes()); err != nil {
			return err
		}
		_ = ReconcileSlots(ctx, conn, s.config) // no promotion fails for a read replica's slot, and the primary tries again
		// The promotion waits for this worker, which may be waiting for the old primary.
		if _, err := conn.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type = 'slotsync worker'`); err != nil {
			return err
		}
		// pg_promote's own wait looks only every 100 ms.
		if _, err := conn.Exec(ctx, `SELECT pg_promote(wait => false)`); err != nil {
			return err
		}
		return await(ctx, conn, `SELECT NOT pg_is_in_recovery()`)
	})
}

// ReconcileSlots gives every other data node and read replica a slot, and drops those of nodes that have left the spec.
// A slot that has lost its WAL is made anew.
func ReconcileSlots(ctx context.Context, conn *pgx.Conn, c spec.Config) error {
	return reconcileSlots(ctx, conn, c, c.Copies())
}

func slotsOf(c spec.Config, nodes []string) (slots []string) {
	for _, name := range nodes {
		if name != c.Self {
			slots = append(slots, Slot(c.Nodes[name]))
		}
	}
	return slots
}

func reconcileSlots(ctx context.Context, conn *pgx.Conn, c spec.Config, nodes []string) error {
	if _, err := conn.Exec(ctx, `
		SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
		WHERE slot_name ~ '^repmgr_slot_\d+$' AND NOT active AND (wal_status = 'lost' OR slot_name <> ALL ($1::text[]))`, slotsOf(c, c.Copies())); err != nil {
		return err
	}
	_, err := conn.Exec(ctx, `
		SELECT pg_create_physical_replication_slot(name, immediately_reserve => true) FROM unnest($1::text[]) name
		WHERE NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = name)`, slotsOf(c, nodes))
	return err
}

// Barrier returns a position after which every acknowledged commit has waited for one of the
// required standbys. A reload alone does not show that: commits learn from the checkpointer that
// they must wait at all, and a dropped standby's sender counts until it has read the new setting.
func (s *Server) Barrier(ctx context.Context, required []string) (barrier wal.LSN, err error) {
	if err := s.local.Once(ctx, reload); err != nil {
		return 0, err
	}
	err = s.local.Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		var inForce string
		if err := conn.QueryRow(ctx, `SHOW synchronous_standby_names`).Scan(&inForce); err != nil {
			return err
		}
		if want := formatRequired(required); inForce != want {
			return fmt.Errorf("synchronous_standby_names is %q, not %q", inForce, want)
		}
		if _, err := conn.Exec(ctx, `CHECKPOINT`); err != nil {
			return err
		}
		if err := await(ctx, conn, `
			SELECT count(pg_terminate_backend(pid)) = 0 FROM pg_stat_replication
			WHERE sync_priority > 0 AND application_name <> ALL ($1::text[])`, required); err != nil {
			return err
		}
		return conn.QueryRow(ctx, `SELECT (pg_current_wal_flush_lsn() - '0/0')::bigint`).Scan(&barrier)
	})
	return barrier, err
}

// Checkpoint makes that node write its dirty pages now.
func Checkpoint(ctx context.Context, c spec.Config, node string) error {
	return session.Node(c, node).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `CHECKPOINT`)
		return err
	})
}

// clients selects the network sessions that are not pgkeel's own. A terminated one whose commit still waits for a
// standby has lost its client: images/library keeps only its process.
const clients = `FROM pg_stat_activity WHERE backend_type IN ('client backend', 'walsender') AND client_addr IS NOT NULL
	AND usename NOT IN ('` + spec.RepmgrRole + `', '` + spec.PoolerRole + `') AND wait_event IS DISTINCT FROM 'SyncRepAfterTerminate'`

// TerminateSessions ends the clients' sessions. A commit that waits for a standby stays invisible.
func (s *Server) TerminateSessions(ctx context.Context) error {
	return s.main.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SELECT pg_terminate_backend(pid) `+clients)
		return err
	})
}
