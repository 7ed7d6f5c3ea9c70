package postgres

import (
	"context"
	"errors"
	"os"
	"regexp"
	"strings"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/program"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/wal"
)

const (
	newData      = paths.Data + ".new"
	rewindConfig = paths.Run + "/pg_rewind.conf"
)

// Initialize makes an empty cluster, and runs the statements in pgkeel's own database.
func (s *Server) Initialize(ctx context.Context, statements []string) error {
	return Create(func(string) error { return s.initdb(ctx, statements) })
}

// Create has fill make a cluster beside the data directory, and moves that into place when it is whole.
func Create(fill func(dir string) error) error {
	if err := os.RemoveAll(newData); err != nil {
		return err
	}
	if err := fill(newData); err != nil {
		return err
	}
	if _, err := (conf.Files{newData + "/postgresql.conf": mainConfig}).Write(); err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(newData+"/pg_hba.conf"), disk.SyncAll(newData)); err != nil {
		return err
	}
	if err := os.Rename(newData, paths.Data); err != nil {
		return err
	}
	return disk.SyncDir(paths.DataDisk)
}

func (s *Server) initdb(ctx context.Context, statements []string) error {
	args := []string{
		"--pgdata", newData, "--username=postgres", "--auth=reject", "--no-sync", "--encoding=UTF8",
		// The built-in collation does not change with the C library, so a new image breaks no index.
		"--locale=C.UTF-8", "--locale-provider=builtin", "--builtin-locale=C.UTF-8",
	}
	if s.config.DataChecksums || s.config.IsWitness() {
		args = append(args, "--data-checksums")
	} else if Major() >= 18 {
		args = append(args, "--no-data-checksums")
	}
	if _, err := program.Run(ctx, "initdb", args...); err != nil {
		return err
	}

	if err := offline(ctx, "postgres", "CREATE DATABASE "+session.Database); err != nil {
		return err
	}
	return offline(ctx, session.Database, statements...)
}

// offline runs statements in single-user mode, where an empty line ends each.
func offline(ctx context.Context, database string, statements ...string) error {
	_, err := program.Feed(ctx, strings.Join(statements, ";\n\n")+";\n\n", "postgres", "--single", "-F", "-j", "-D", newData,
		"-c", "exit_on_error=on", "-c", "log_min_error_statement=panic", database)
	return err
}

var replayStart = regexp.MustCompile(`START WAL LOCATION: (\S+)`)

// Rewind runs a rewind with options for pg_rewind, which may need the archive to read the node's own WAL. It succeeds even when
// the primary has recycled WAL that the result must replay before it is consistent, so those segments are returned.
func (s *Server) Rewind(ctx context.Context, restoreCommand string, rewind func(ctx context.Context, options []string) error) (history wal.Log, missing []string, err error) {
	var options []string
	if restoreCommand != "" {
		options = []string{"--restore-target-wal", "--config-file=" + rewindConfig}
		_, err = conf.Files{rewindConfig: conf.Settings{"include": configFile, "restore_command": restoreCommand}.String()}.Write()
	}
	if err := errors.Join(err, removeStalePid()); err != nil {
		return history, nil, err
	}
	if err := rewind(ctx, options); err != nil {
		return history, nil, err
	}
	from, to, err := rewoundSpan(ctx)
	if err == nil && to != 0 {
		history, missing, err = missingWAL(paths.Data+"/pg_wal", from, to)
	}
	return history, missing, errors.Join(err, disk.SyncAll(paths.Data))
}

// rewoundSpan returns what a rewound server must replay before it can stream.
func rewoundSpan(ctx context.Context) (from, to wal.LSN, err error) {
	label, err := os.ReadFile(paths.Data + "/backup_label")
	if errors.Is(err, os.ErrNotExist) {
		return 0, 0, nil // nothing had diverged
	}
	match := replayStart.FindSubmatch(label)
	if match == nil {
		return 0, 0, errors.Join(errors.New("backup_label names no start"), err)
	}
	control, err := readControl(ctx)
	if err != nil {
		return 0, 0, err
	}
	from, fromErr := wal.ParseLSN(string(match[1]))
	to, toErr := wal.ParseLSN(control["Latest checkpoint location"])
	return from, to, errors.Join(fromErr, toErr)
}

// SetChecksums makes the stopped server's checksums follow the spec. The control file changes last,
// so an interrupted run leaves the data as it was.
func (s *Server) SetChecksums(ctx context.Context) error {
	direction := "--disable"
	if s.config.DataChecksums {
		direction = "--enable"
	}
	_, err := program.Run(ctx, "pg_checksums", direction, "--pgdata", paths.Data)
	return err
}
