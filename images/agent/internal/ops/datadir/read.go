package datadir

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/program"
	"pgkeel/agent/internal/service/postgres"
)

// Read runs a server on a duplicate of the copy, made in the folder scratch, since even a start changes the files.
// The server listens only on a socket in the directory that work gets, and reaches no other node or repository.
func (k KeptCopy) Read(ctx context.Context, scratch string, work func(sockets string) error) (err error) {
	if len(links(k.Dir+"/data/pg_tblspc")) > 0 {
		return errors.New("the agent has yet to move this copy's tablespaces into it; see `pgkeel status`")
	}
	dir := filepath.Join(scratch, "pgkeel-reading")
	if err := os.RemoveAll(dir); err != nil { // what a reader that was killed has left
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	log.Printf("Duplicating %s as %s.", k.Dir, dir)
	err = disk.WhileSpaceLasts(ctx, scratch, func(ctx context.Context) error {
		_, err := program.Run(ctx, "/usr/bin/cp", "--archive", "--", k.Dir, dir)
		return err
	})
	if err != nil {
		return fmt.Errorf("%w; --scratch takes another folder that postgres may write to", err)
	}
	if err := isolate(dir); err != nil {
		return err
	}
	log.Print("Replaying its WAL.")
	stop, err := serve(ctx, dir)
	if err != nil {
		return err
	}
	defer stop()
	return work(dir)
}

// isolate replaces all that ties a duplicate to the cluster.
func isolate(dir string) error {
	data := dir + "/data"
	settings := conf.Settings{
		"hba_file": dir + "/hba", "listen_addresses": "", "unix_socket_directories": dir, "log_line_prefix": "",
		"default_transaction_read_only": "on", "autovacuum": "off", "fsync": "off", "max_logical_replication_workers": 0, "timezone": "UTC",
		// Without queries during replay, no limit has to match the source's.
		"hot_standby": "off", "max_prepared_transactions": 1000, "max_replication_slots": 1000,
	}
	settings[postgres.OriginsSetting(postgres.Major())] = 1000
	files := conf.Files{dir + "/hba": "local all postgres peer\n", data + "/postgresql.auto.conf": ""}
	if exists(data + "/standby.signal") {
		// It may know of a later timeline, which lacks the very commits that are sought.
		own, err := postgres.ReadWAL(data + "/pg_wal")
		if err != nil {
			return err
		}
		settings["recovery_target_timeline"], settings["restore_command"], files[data+"/recovery.signal"] = own.Timeline, "false", ""
	}
	files[data+"/postgresql.conf"] = settings.String()
	_, err := files.Write()
	return errors.Join(err, remove(data+"/standby.signal", data+"/postmaster.pid", data+"/pg_replslot"), os.Mkdir(data+"/pg_replslot", 0o700))
}

func serve(ctx context.Context, dir string) (stop func(), err error) {
	output, err := os.Create(dir + "/log")
	if err != nil {
		return nil, err
	}
	defer output.Close()
	// Ctrl-C is meant for a query once the server is up.
	server, err := program.Command(context.WithoutCancel(ctx), "postgres", "-D", dir+"/data")
	if err != nil {
		return nil, err
	}
	server.Stdout, server.Stderr, server.SysProcAttr.Pdeathsig = output, output, syscall.SIGQUIT
	if err := server.Start(); err != nil {
		return nil, err
	}
	ended := make(chan struct{})
	go func() { _ = server.Wait(); close(ended) }()
	stop = func() { _ = server.Process.Signal(syscall.SIGQUIT); <-ended }

	for {
		select {
		case <-ctx.Done():
			stop()
			return nil, ctx.Err()
		case <-ended:
			text, _ := os.ReadFile(output.Name())
			return nil, fmt.Errorf("PostgreSQL does not start on this copy: %s", program.LastLines(string(text)))
		case <-time.After(100 * time.Millisecond):
			if text, _ := os.ReadFile(output.Name()); strings.Contains(string(text), "ready to accept connections") {
				return stop, nil
			}
		}
	}
}
