// Package dump runs pg_dump on a standby, so that replay does not cancel it and the cluster does not wait for it.
//
// Each database is first dumped beside replay, while a snapshot on the primary holds vacuum back.
// That leaves exclusive locks, which a parallel pg_dump cannot outwait. If one comes, the database
// is dumped again with replay paused, for as long as no commit and no failover suffers from it.
package dump

import (
	"context"
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/program"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/service/forwarding"
	"pgkeel/agent/internal/service/postgres"
)

// timeout is how long a dump waits for replay to catch up, or for a lock.
const timeout = 5 * time.Minute

// Options are the command's flags.
type Options struct {
	To       string
	Jobs     int
	MaxLagMB int64
}

type dumper struct {
	Options
	config spec.Config
	local  *session.Session
	// primary is the node that this one followed when the dump began.
	primary string
	// held is set if replay was paused already. It is then the DBA's to resume.
	held bool
}

// Run makes one dump of the roles and the databases on this node. The caller holds the job's lock.
func Run(ctx context.Context, c spec.Config, options Options) (summary string, err error) {
	began := time.Now()
	d := &dumper{Options: options, config: c, local: session.Local(c, session.Database).Keep(time.Minute)}
	if err := d.begin(ctx); err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, release(context.WithoutCancel(ctx), c)) }()

	dumps := directory{dir: d.To, own: d.To == paths.Dumps}
	draft, err := dumps.begin()
	if err != nil {
		return "", fmt.Errorf("the user postgres cannot begin a dump on %s: %w", c.Self, err)
	}
	var dumped []string
	err = watched(ctx, d.mayGoOn, func(ctx context.Context) (err error) {
		dumped, err = d.everything(ctx, draft)
		return err
	})
	if err != nil {
		return "", errors.Join(err, discard(draft))
	}
	size, _ := measure(draft)
	path, err := dumps.finish(draft, c.Maintenance.DumpsKept)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Dumped the roles and %d databases to %s on %s: %.1f MB in %s.",
		len(dumped), path, c.Self, size, time.Since(began).Round(100*time.Millisecond)), nil
}

func (d *dumper) begin(ctx context.Context) (err error) {
	// The last run may have been killed a moment ago.
	if err := release(ctx, d.config); err != nil {
		return err
	}
	if d.primary, err = d.upstream(ctx); err != nil {
		return err
	} else if d.primary == "" {
		return errRoles
	}
	if err := d.ask(ctx, `SELECT pg_is_wal_replay_paused()`, &d.held); err != nil {
		return err
	}
	if d.held {
		log.Printf("Replay is paused on %s. The dump shows that moment, and leaves replay paused.", d.config.Self)
	}
	return takeLease(false)
}

// everything takes the roles last, so that every owner is among them.
func (d *dumper) everything(ctx context.Context, draft string) (dumped []string, err error) {
	if err := d.catchUp(ctx); err != nil {
		return nil, err
	}
	// The list is read anew each time, since databases come and go meanwhile.
	for last := ""; ; {
		var next *string
		err := d.local.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
			return conn.QueryRow(ctx, `
				SELECT min(datname::text COLLATE "C") FROM pg_database
				WHERE datallowconn AND datconnlimit <> -2 AND datname NOT IN ('template1', $1) AND datname::text COLLATE "C" > $2`,
				session.Database, last).Scan(&next)
		})
		if err != nil {
			return nil, err
		} else if next == nil {
			return dumped, d.roles(ctx, filepath.Join(draft, "roles.sql"))
		}
		last = *next
		if err := d.database(ctx, last, filepath.Join(draft, folderOf(last))); err != nil {
			return nil, fmt.Errorf("database %q: %w", last, err)
		}
		dumped = append(dumped, last)
	}
}

func (d *dumper) database(ctx context.Context, name, dir string) error {
	log.Printf("Dumping %q with %d jobs.", name, d.Jobs)
	attempt := func(ctx context.Context) error { return d.pgDump(ctx, name, dir) }
	if d.held {
		return attempt(ctx)
	}
	// A conflict has many faces, such as a table that is gone. Any other fault comes again.
	first := d.besideReplay(ctx, name, attempt)
	if first == nil || ctx.Err() != nil {
		return first
	}
	if err := errors.Join(d.exec(ctx, postgres.EndDump), d.mayGoOn(ctx), discard(dir)); err != nil {
		return err
	}
	log.Printf("Starting %q again with replay paused, after this: %v", name, first)
	return d.withReplayPaused(ctx, name, attempt)
}

func (d *dumper) pgDump(ctx context.Context, name, dir string) error {
	const every = 5 * time.Second
	logged := time.Now()
	progress := func(context.Context) error {
		if time.Since(logged) >= every {
			size, files := measure(dir)
			log.Printf("%q: %.0f MB in %d files so far.", name, size, files)
			logged = time.Now()
		}
		return nil
	}
	// A user's client_encoding might lack some of the data's characters.
	var encoding string
	if err := d.local.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT pg_encoding_to_char(encoding) FROM pg_database WHERE datname = $1`, name).Scan(&encoding)
	}); err != nil {
		return err
	}
	args := []string{
		"--format=directory", "--encoding=" + encoding, fmt.Sprint("--jobs=", d.Jobs), "--file=" + dir,
		fmt.Sprint("--lock-wait-timeout=", timeout.Milliseconds()), "--dbname=" + d.conninfo(name),
	}
	if name == forwarding.Database { // a restore into another cluster would collide with that one's own
		args = append(args, "--exclude-schema=pgkeel")
	}
	return watched(ctx, progress, func(ctx context.Context) error {
		_, err := program.Run(ctx, "pg_dump", args...)
		return err
	})
}

func (d *dumper) conninfo(database string) string {
	return session.LocalConninfo(d.config, database) + " application_name=" + postgres.DumpApplication
}

func (d *dumper) ask(ctx context.Context, query string, into ...any) error {
	return d.local.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error { return conn.QueryRow(ctx, query).Scan(into...) })
}

func (d *dumper) exec(ctx context.Context, statement string) error {
	return d.local.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, statement)
		return err
	})
}
