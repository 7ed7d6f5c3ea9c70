// Package repmgr clones, registers and rejoins through repmgr, and keeps its metadata true.
package repmgr

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/program"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/host/systemd"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/service/postgres"
)

// Daemon is repmgrd.
const Daemon systemd.Unit = "pgkeel-repmgrd.service"

// configFile has a link in /etc, so that repmgr works without -f.
const configFile = paths.Run + "/repmgr.conf"

// Render writes repmgr.conf.
func Render(c spec.Config) (changed bool, err error) {
	return conf.Files{configFile: settings(c).String()}.Write()
}

func settings(c spec.Config) conf.Settings {
	hook := func(name string) string { return paths.Program + " repmgr-hook " + name }
	all := conf.Settings{
		"node_id":               c.Node().ID,
		"node_name":             c.Self,
		"conninfo":              postgres.Conninfo(c, c.Self),
		"data_directory":        paths.Data,
		"pg_bindir":             paths.PostgreSQL,
		"repmgr_bindir":         paths.RemoteRepmgr,
		"passfile":              paths.Passfile,
		"use_replication_slots": true,
		"log_level":             "NOTICE",
		"ssh_options":           "-q -o BatchMode=yes -o ConnectTimeout=5",

		// repmgrd holds its election after the agent has had its turn, and its hooks only ask the agent.
		"failover":              "automatic",
		"promote_command":       hook("promote"),
		"follow_command":        hook("follow"),
		"reconnect_interval":    1,
		"reconnect_attempts":    int(c.Timing().DeadConnection().Seconds()),
		"witness_sync_interval": 2,
		// Each round logs in anew.
		"monitor_interval_secs": int(c.Timing().Check(2 * time.Second).Seconds()),

		// `node rejoin` must have a start command. The agent starts the server once it has checked the result.
		"service_start_command":   "/bin/true",
		"service_stop_command":    hook("refuse"),
		"service_restart_command": hook("refuse"),
		"service_reload_command":  hook("refuse"),
		"service_promote_command": hook("refuse"),
	}
	if c.IsReplica(c.Self) {
		all["priority"] = 0
	}
	return all
}

func run(ctx context.Context, args ...string) error { return runWith(ctx, configFile, args...) }

func runWith(ctx context.Context, config string, args ...string) error {
	_, err := program.Run(ctx, "repmgr", append([]string{"--config-file", config}, args...)...)
	return err
}

// Clone copies the primary into the data directory, which must not exist. The tablespaces that are
// mapped go to other locations than the primary's.
func Clone(ctx context.Context, c spec.Config, primary, label string, mapped map[string]string) error {
	const config = paths.Run + "/repmgr-clone.conf"
	defer os.Remove(config)
	// The manifest is a temporary file on the primary, which a user's temp_file_limit may not allow.
	options := []string{"--label=" + label, "--no-manifest"}
	for from, to := range mapped {
		options = append(options, "--tablespace-mapping="+strings.ReplaceAll(from, "=", `\=`)+"="+to)
	}
	all := settings(c)
	all["pg_basebackup_options"] = conf.ShellWords(options...) // repmgr's own tablespace_mapping reaches the shell unquoted
	if _, err := (conf.Files{config: all.String()}).Write(); err != nil {
		return err
	}
	return runWith(ctx, config, "standby", "clone", "--fast-checkpoint", "--dbname", postgres.Conninfo(c, primary),
		"--upstream-node-id", fmt.Sprint(c.Nodes[primary].ID))
}

// Rejoin rewinds the stopped server to the primary's history, with those options for pg_rewind, and makes it a standby.
func Rejoin(ctx context.Context, c spec.Config, primary string, options []string) error {
	// repmgr and pg_rewind read the primary's timeline from its last checkpoint.
	if err := postgres.Checkpoint(ctx, c, primary); err != nil {
		return err
	}
	rewind := conf.ShellWords(append([]string{paths.PostgreSQL + "/pg_rewind"}, options...)...)
	return run(ctx, "node", "rejoin", "--force-rewind="+rewind, "--no-wait", "--dbname", postgres.Conninfo(c, primary))
}

// AwaitPrimary waits a little for the primary to be reachable and registered as such, which a
// clone and a rejoin both need.
func AwaitPrimary(ctx context.Context, c spec.Config, primary string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*c.Timing().DeadConnection())
	defer cancel()
	err := session.Node(c, primary).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		for {
			var ready bool
			err := conn.QueryRow(ctx, `
				SELECT NOT pg_is_in_recovery() AND EXISTS (SELECT FROM repmgr.nodes WHERE node_name = $1 AND type = 'primary' AND active)`,
				primary).Scan(&ready)
			if err != nil || ready {
				return err
			}
			time.Sleep(50 * time.Millisecond)
		}
	})
	if err != nil {
		return fmt.Errorf("waiting for %s to be registered as primary: %w", primary, err)
	}
	return nil
}
