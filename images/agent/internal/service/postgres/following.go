package postgres

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
)

// ownMethod is how pgkeel's roles log in from the nodes. A standby cluster's catalog has the source's passwords.
func ownMethod(c spec.Config) string {
	if c.Following {
		return "trust clientcert=verify-ca"
	}
	return "scram-sha-256"
}

// FollowingSettings are the overlay of a standby cluster.
func FollowingSettings(c spec.Config, restoreCommand string) conf.Settings {
	return conf.Settings{
		"restore_command": restoreCommand, "archive_mode": "off", "ssl_ca_file": paths.CA,
		// Each try leaves a line in the log, and the agent wakes replay when there is more WAL.
		"wal_retrieve_retry_interval": "10s",
		"max_standby_archive_delay":   cmp.Or(c.Settings["max_standby_archive_delay"], "30s"),
		// Right after the promotion, a subscription would take its changes away from the source.
		"max_logical_replication_workers": 0,
	}
}

// Shortfalls describes the limits that are lower in the spec than on the server whose WAL this standby replays.
func (s *Server) Shortfalls() (sentences []string) {
	wanted := settings(s.config, report.State{})
	for _, name := range slices.Sorted(maps.Keys(s.floor.limits)) {
		if least := s.floor.limits[name]; below(wanted[name], least) {
			sentences = append(sentences, fmt.Sprintf("the source has %s = %d, and this cluster only %v", name, least, wanted[name]))
		}
	}
	return sentences
}

// LastReplayed returns when the last commit that this standby has was made, and whether its source had been retired by then.
func (s *Server) LastReplayed(ctx context.Context) (commit time.Time, retired bool, err error) {
	err = s.main.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `
			SELECT coalesce(pg_last_xact_replay_timestamp(), checkpoint_time), to_regclass('pgkeel.retired') IS NOT NULL
			FROM pg_control_checkpoint()`).Scan(&commit, &retired)
	})
	return commit, retired, err
}
