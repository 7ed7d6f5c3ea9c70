package replay

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
)

const (
	progressEvery = 5 * time.Second
	// Megabyte is the unit of a capture's size.
	Megabyte = 1 << 20
)

// Recording is a capture to be made.
type Recording struct {
	// Dir must not exist yet.
	Dir     string
	MaxSize int64
	// Begin has the agent change the logging, which it changes back when the feed is closed or ends.
	Begin func(context.Context) (feed io.ReadCloser, err error)
}

// Record writes the capture. One that ends early is kept, and its manifest says why.
func Record(ctx context.Context, c spec.Config, r Recording) (Manifest, error) {
	manifest := Manifest{Cluster: c.Name, ClusterID: c.Backup.ID}
	var err error
	if manifest.Overrides, err = overrides(ctx, c); err != nil {
		return manifest, err
	}
	err = r.write(ctx, &manifest)
	return manifest, err
}

// overrides finds the settings that win over Logging.
func overrides(ctx context.Context, c spec.Config) (found []string, err error) {
	err = session.Local(c, session.Database).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		rows, err := conn.Query(ctx, `
			SELECT concat_ws(' in ', 'the role ' || rolname, 'the database ' || datname, CASE WHEN setrole = 0 AND setdatabase = 0 THEN 'every role' END)
				|| ' has ' || setting
			FROM pg_db_role_setting CROSS JOIN unnest(setconfig) setting
			LEFT JOIN pg_roles r ON r.oid = setrole LEFT JOIN pg_database d ON d.oid = setdatabase
			WHERE split_part(setting, '=', 1) = ANY ($1) AND setting <> 'log_statement=all' AND coalesce(rolname, '') <> ALL ($2::text[])
			ORDER BY 1`, slices.Collect(maps.Keys(Logging)), spec.OwnRoles)
		if err == nil {
			found, err = pgx.CollectRows(rows, pgx.RowTo[string])
		}
		return err
	})
	return found, err
}

// write leaves a whole capture, or nothing.
func (r Recording) write(ctx context.Context, manifest *Manifest) (err error) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(r.Dir), 0o700), os.Mkdir(r.Dir, 0o700)); err != nil {
		return fmt.Errorf("a capture needs a new directory that the user postgres can make: %w", err)
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, os.RemoveAll(r.Dir))
		}
	}()
	if err := r.checkSpace(0); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(r.Dir, scriptFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()

	manifest.Started = time.Now().UTC()
	feed, err := r.Begin(ctx)
	if err != nil {
		return err
	}
	log.Printf("Capturing to %s.", r.Dir)
	script := newScript(file, manifest, func(pid int) bool { return !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) })
	manifest.EndedEarly, err = r.follow(ctx, feed, script)
	_ = feed.Close() // it was only read
	manifest.Seconds = time.Since(manifest.Started).Round(time.Millisecond).Seconds()

	if err := errors.Join(err, script.out.Flush(), file.Sync()); err != nil {
		return err
	}
	if manifest.SHA256, err = checksum(file); err != nil {
		return err
	}
	return disk.Save(filepath.Join(r.Dir, manifestFile), manifest)
}

// follow returns why the feed ended early, if it did.
func (r Recording) follow(ctx context.Context, feed io.Reader, script *script) (early string, err error) {
	records, messages := bufio.NewReaderSize(feed, 1<<16), assembler{}
	shown, checked := time.Now(), int64(0)
	for {
		record, err := records.ReadString(0)
		record = strings.TrimSuffix(record, "\x00")
		early, ended := strings.CutPrefix(record, endMark)
		switch {
		case err != nil && ctx.Err() != nil:
			early, ended = "it was interrupted", true
		case err != nil:
			early, ended = "the agent stopped", true
		case script.size >= min(checked+Megabyte, r.MaxSize):
			checked = script.size
			if err := r.checkSpace(script.size); err != nil {
				early, ended = err.Error(), true
			}
		}
		if ended {
			return early, nil
		}

		if e, whole := messages.add(parseChunk(record)); whole {
			if err := script.add(e); err != nil {
				return "", err
			}
		}
		if time.Since(shown) > progressEvery {
			shown = time.Now()
			log.Printf("%.0f s: %d statements of %d sessions, %.1f MB", shown.Sub(script.manifest.Started).Seconds(),
				script.manifest.Statements, script.manifest.Sessions, float64(script.size)/Megabyte)
		}
	}
}

// checkSpace refuses to let a capture of that size grow.
func (r Recording) checkSpace(size int64) error {
	if size >= r.MaxSize {
		return fmt.Errorf("it reached --max-mb, which is %d", r.MaxSize/Megabyte)
	}
	return disk.CheckFreeSpace(r.Dir)
}
