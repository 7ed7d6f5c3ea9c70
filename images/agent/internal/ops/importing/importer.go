package importing

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/host/pace"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/observe/problems"
	"pgkeel/agent/internal/ops/provision"
)

const (
	// admitting fails an apply. Once an import has begun, its troubles are alerts: the source's outage is not this cluster's.
	admitting = "begin the import"
	every     = time.Second
)

// Importer is one data node's. It works while that node is the primary.
type Importer struct {
	config   spec.Config
	problems *problems.Tracker
	from     source

	mu       sync.Mutex
	progress map[string]report.Import
}

// New returns one that does nothing until Run.
func New(c spec.Config, tracker *problems.Tracker) *Importer {
	return &Importer{config: c, problems: tracker, progress: map[string]report.Import{}}
}

// Imports is how far each database has come.
func (i *Importer) Imports() (all []report.Import) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, database := range slices.Sorted(maps.Keys(i.progress)) {
		all = append(all, i.progress[database])
	}
	return all
}

// Run works for as long as there are views, unless there is no import and none to clean up after.
func (i *Importer) Run(ctx context.Context, views iter.Seq[decide.View]) {
	var err error
	i.from, err = recallSource(i.config)
	if i.problems.Note("keep the login of import_from", err); i.from.Host == "" {
		return
	}
	if i.config.ImportFrom == nil {
		go i.forgetWhenClean(ctx)
	}

	i.problems.Note(admitting, problems.ErrNotYet)
	var stop func()
	for view := range views {
		record := view.State.Record
		serving := record.Primary == view.Name && view.Server.Writable() && view.State.Admit && record.SwitchoverTo == ""
		switch {
		case serving && stop == nil:
			i.problems.Note(admitting, problems.ErrNotYet)
			stop = inBackground(ctx, i.serve)
		case !serving && stop != nil:
			stop()
			stop = nil
		case !serving && view.Informed && record.Primary != view.Name:
			i.problems.Note(admitting, nil)
		}
	}
}

// inBackground returns a function that cancels the work, and waits for its end.
func inBackground(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var working sync.WaitGroup
	working.Go(func() { work(ctx) })
	return func() {
		cancel()
		working.Wait()
	}
}

// serve keeps those going that have begun, whatever is wrong with a new one.
func (i *Importer) serve(ctx context.Context) {
	var working sync.WaitGroup
	defer working.Wait()
	started := map[string]bool{}
	for range pace.Every(ctx, 2*every) {
		begun, err := i.admit(ctx)
		for _, database := range begun {
			if started[database] {
				continue
			}
			started[database] = true
			if i.declares(database) {
				working.Go(func() { (&job{Importer: i, database: database}).run(ctx) })
			} else {
				i.problems.Note(ending(database), problems.ErrNotYet)
				working.Go(func() { i.end(ctx, database) })
			}
		}
		if ctx.Err() != nil {
			return
		}
		if i.problems.Note(admitting, err); err == nil {
			return
		}
	}
}

func (i *Importer) declares(database string) bool {
	return i.config.ImportFrom != nil && slices.Contains(i.config.ImportFrom.Databases, database)
}

// register lists each import from before its first change until both sides are clean. A restored cluster has its source's rows.
const register = `CREATE TABLE IF NOT EXISTS pgkeel.imports (cluster text, database text, removed timestamptz, PRIMARY KEY (cluster, database))`

func registered(ctx context.Context, conn *pgx.Conn, c spec.Config) ([]string, error) {
	here := side{Conn: conn, name: "this cluster"}
	if exists, err := one[bool](ctx, here, `SELECT to_regclass('pgkeel.imports') IS NOT NULL`); !exists {
		return nil, err
	}
	return texts(ctx, here, `SELECT database FROM pgkeel.imports WHERE cluster = $1`, c.Backup.ID)
}

// admit returns the imports that have begun. The new ones begin together or not at all.
func (i *Importer) admit(ctx context.Context) (begun []string, err error) {
	err = local(i.config, session.Database).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		if begun, err = registered(ctx, conn, i.config); err != nil || i.config.ImportFrom == nil {
			return err
		}
		declared := i.config.ImportFrom.Databases
		fresh := slices.DeleteFunc(slices.Clone(declared), func(database string) bool { return slices.Contains(begun, database) })
		if arrived, err := provision.Arrived(ctx, conn, i.config); len(fresh) > 0 && !arrived {
			return errors.Join(err, problems.ErrNotYet)
		}
		if err := preflight(ctx, i.config, fresh); err != nil {
			return fmt.Errorf("import_from: %w", err)
		}
		if _, err := conn.Exec(ctx, register); err != nil {
			return err
		}
		_, err := conn.Exec(ctx, `INSERT INTO pgkeel.imports SELECT $1, unnest($2::text[]) ON CONFLICT (cluster, database) DO UPDATE SET removed = NULL`, i.config.Backup.ID, declared)
		if err == nil {
			begun = append(begun, fresh...)
		}
		return err
	})
	return begun, err
}
