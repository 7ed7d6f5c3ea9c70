package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"strconv"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/program"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
)

// PostgreSQL only warns of a library's setting that is misspelt or has a bad value.
var ignoredSetting = regexp.MustCompile(`WARNING: .*parameter.*`)

// TrySettings starts an empty server with the next settings, and logs in to it. Many values pass
// every other check and then keep a server from starting, or every session.
func TrySettings(ctx context.Context, current, next spec.Config) error {
	dir, err := os.MkdirTemp("", "pgkeel-trial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := prepareTrial(ctx, dir, trialSettings(dir, current, next), next); err != nil {
		return fmt.Errorf("preparing a trial of postgresql_settings: %w", err)
	}

	data := dir + "/data"
	_, err = program.Run(ctx, "pg_ctl", "start", "--pgdata", data, "--log", dir+"/log", "--options=--config-file="+dir+"/settings", "--timeout=150")
	log, _ := os.ReadFile(dir + "/log") // without one, pg_ctl's words have to do
	if err != nil {
		if len(log) > 0 {
			err = errors.New(program.LastLines(string(log)))
		}
		return fmt.Errorf("PostgreSQL does not start with these postgresql_settings: %w", err)
	}
	_, err = program.Run(ctx, "psql", "--no-psqlrc", "--host", data, "--port", strconv.Itoa(next.Ports.PostgreSQL), "--command", "SELECT")
	if err != nil {
		err = fmt.Errorf("PostgreSQL takes no session with these postgresql_settings: %w", err)
	} else if warning := ignoredSetting.Find(log); warning != nil {
		err = fmt.Errorf("PostgreSQL would ignore one of these postgresql_settings: %s", warning)
	}
	_, stopErr := program.Run(context.WithoutCancel(ctx), "pg_ctl", "stop", "--pgdata", data, "--mode=immediate")
	return errors.Join(err, stopErr)
}

func trialSettings(dir string, current, next spec.Config) conf.Settings {
	// The witness stands in for a data node, so that it does not take a spec that those refuse.
	witness := next.IsWitness()
	if witness {
		next.Self = next.DataNodes()[0]
	}
	all := settings(next, report.State{})
	maps.Copy(all, conf.Settings{
		"listen_addresses": "", "unix_socket_directories": dir + "/data", "hba_file": dir + "/data/pg_hba.conf", "log_line_prefix": "",
		"ssl_cert_file": dir + "/certificate", "ssl_key_file": dir + "/key",
		"archive_command": "true", // the node's own would push the real server's file of that name, finished or not
	})
	if witness {
		all["shared_buffers"] = "16MB" // it may be a much smaller machine
	}
	if witness || current.Settings["huge_pages"] == "on" {
		all["huge_pages"] = "off" // the running server has them
	}
	return all
}

// prepareTrial keeps dir for root, so that postgres can put no link where root reads or writes.
func prepareTrial(ctx context.Context, dir string, all conf.Settings, c spec.Config) error {
	uid, gid, err := program.Postgres()
	if err != nil {
		return err
	}
	files := conf.Files{dir + "/settings": all.String(), dir + "/certificate": c.Secrets.TLS.Certificate, dir + "/key": c.Secrets.TLS.Key, dir + "/log": ""}
	_, err = files.Write()
	err = errors.Join(err, os.Mkdir(dir+"/data", 0o700), os.Chown(dir+"/data", uid, gid), os.Chmod(dir, 0o755))
	for path := range files {
		err = errors.Join(err, os.Chown(path, uid, gid))
	}
	if err == nil {
		_, err = program.Run(ctx, "initdb", "--pgdata", dir+"/data", "--no-sync", "--auth=peer")
	}
	return err
}
