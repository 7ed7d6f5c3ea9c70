package postgres

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/program"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/wal"
)

// The startup process waits in RecoveryRetrieveRetryInterval only when it has found no more WAL
// and has shut its receiver down.
const observation = `
	SELECT pg_conf_load_time() > (SELECT backend_start FROM pg_stat_get_activity(pg_backend_pid())),
		(SELECT system_identifier::text FROM pg_control_system()),
		pg_is_in_recovery(),
		current_setting('primary_conninfo'),
		current_setting('synchronous_standby_names'),
		EXISTS (SELECT FROM pg_stat_wal_receiver WHERE status = 'streaming'),
		EXISTS (SELECT FROM pg_stat_get_activity(NULL) WHERE backend_type = 'startup' AND wait_event = 'RecoveryRetrieveRetryInterval')
			AND NOT EXISTS (SELECT FROM pg_stat_get_activity(NULL) WHERE backend_type = 'walreceiver'),
		(CASE WHEN pg_is_in_recovery() THEN greatest(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn())
			ELSE pg_current_wal_flush_lsn() END - '0/0')::bigint,
		coalesce(pg_last_wal_replay_lsn() - '0/0', 0)::bigint,
		(SELECT jsonb_object_agg(application_name, jsonb_build_object(
				'streaming', state = 'streaming', 'flushed', flush_lsn - '0/0', 'replayed', replay_lsn - '0/0',
				'reply', (extract(epoch FROM reply_time) * 1000)::bigint)
				ORDER BY backend_start)
			FROM pg_stat_replication WHERE usename = 'repmgr' AND application_name = ANY ($1::text[])),
		(SELECT count(*) ` + clients + `),
		coalesce(repmgr.repmgrd_is_paused(), false),
		current_setting('data_checksums')::boolean,
		(extract(epoch FROM pg_postmaster_start_time()) * 1e6)::bigint,
		` + replayIsBlocked

var errOldSession = errors.New("the session is older than the configuration")

// Observe looks at the server once. With rebuilding set, the files are not to be trusted.
func (s *Server) Observe(ctx context.Context, rebuilding bool) (report.Server, error) {
	server, err := s.ask(ctx)
	if err != nil && !pgconn.Timeout(err) && !errors.As(err, new(*pgconn.ConnectError)) {
		// The session may have predated a reload or a restart, and the next one is new.
		server, err = s.ask(ctx)
	}
	if err != nil {
		return s.inspect(ctx, rebuilding)
	}
	s.exited = false
	server.PendingRestart, server.LowersLimit = s.pending.settings, s.pending.lowersLimit
	if server.Log, err = ReadWAL(walDirectory); err == nil {
		server.ReplayBroken, err = replayIsBroken(ctx, server)
	}
	return server, errors.Join(err, s.floor.follow(ctx, server.Standby))
}

func (s *Server) ask(ctx context.Context) (report.Server, error) {
	server := report.Server{Phase: report.Running}
	err := s.main.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		var old bool
		var conninfo, required string
		err := conn.QueryRow(ctx, observation, s.config.Copies()).Scan(
			&old, &server.SystemID, &server.Standby, &conninfo, &required, &server.Streaming, &server.ReplayDone,
			&server.Flushed, &server.Replayed, &server.Senders, &server.Clients, &server.RepmgrPaused, &server.Checksums,
			&server.Started, &server.ReplayBlocked)
		// Only a session that began after a reload proves that every process was told of it.
		if err == nil && old {
			return errOldSession
		}
		server.Upstream, server.Required = UpstreamOf(s.config, conninfo), parseRequired(required)
		return err
	})
	return server, err
}

// inspect describes a server that does not answer, from its files.
func (s *Server) inspect(ctx context.Context, rebuilding bool) (report.Server, error) {
	server := report.Server{Phase: report.Starting, Exited: postmasterHasEnded()}
	// systemd is busy with the crash just now, and the peers should not wait for it.
	if justDied := server.Exited && !s.exited; !justDied {
		if up, err := unit.Up(ctx); err != nil {
			return report.Server{Phase: report.Stopped}, err
		} else if !up {
			server.Phase, server.Exited = report.Stopped, false
		}
	}
	s.exited = server.Exited || server.Phase == report.Stopped
	if _, err := os.Stat(paths.Data); errors.Is(err, os.ErrNotExist) || rebuilding {
		return server, nil
	}
	err := s.readFiles(ctx, &server)
	server.Damaged = errors.As(err, new(damage))
	return server, err
}

// damage is an error that the data directory is to blame for, and that a clone would cure.
type damage struct{ error }

func (s *Server) readFiles(ctx context.Context, server *report.Server) error {
	control, err := readControl(ctx)
	if err != nil {
		return err
	}
	_, err = os.Stat(paths.Data + "/standby.signal")
	server.SystemID, server.Standby = control["Database system identifier"], err == nil
	server.Checksums = control["Data page checksum version"] != "0"
	server.Clean = strings.HasPrefix(control["Database cluster state"], "shut down")
	s.floor.set(control, server.Standby)

	checkpoint, err := wal.ParseLSN(control["Latest checkpoint location"])
	if err != nil {
		return err
	}
	reached, err := wal.ParseLSN(control["Minimum recovery ending location"])
	if err != nil {
		return err
	}
	server.Flushed, server.Replayed = max(checkpoint, reached), max(checkpoint, reached)
	if control["Database cluster state"] == "shut down" {
		server.ShutdownAt = checkpoint
	}
	if server.Log, err = ReadWAL(walDirectory); err != nil && server.Phase == report.Stopped {
		return damage{err}
	}
	return err
}

// readControl also keeps an image of another major version away from the data.
func readControl(ctx context.Context) (map[string]string, error) {
	if err := checkMajorVersion(); err != nil {
		return nil, err
	}
	const controlSize = 8192
	if content, err := os.ReadFile(paths.Data + "/global/pg_control"); err != nil || len(content) < controlSize {
		return nil, damage{errors.Join(errors.New("global/pg_control is missing or short"), err)}
	}
	output, err := program.Run(ctx, "pg_controldata", paths.Data)
	if err != nil {
		return nil, err
	}
	if strings.Contains(output, "CRC checksum does not match") {
		return nil, damage{errors.New("global/pg_control fails its checksum")}
	}
	control := map[string]string{}
	for line := range strings.Lines(output) {
		name, value, _ := strings.Cut(line, ":")
		control[name] = strings.TrimSpace(value)
	}
	return control, nil
}

func checkMajorVersion() error {
	stored, err := os.ReadFile(paths.Data + "/PG_VERSION")
	data := strings.TrimSpace(string(stored))
	if _, notNumber := strconv.Atoi(data); err != nil || notNumber != nil {
		return damage{errors.New("PG_VERSION is missing or names no version")}
	}
	home, err := filepath.EvalSymlinks(filepath.Dir(paths.PostgreSQL))
	if err != nil {
		return err
	}
	installed := filepath.Base(home)
	if data != installed {
		return fmt.Errorf("the data is from PostgreSQL %s, and this image has %s: use an image with %s", data, installed, data)
	}
	return nil
}
