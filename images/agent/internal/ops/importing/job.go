package importing

import (
	"context"
	"errors"
	"log"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/pace"
)

// job is the import of one database. Its loops have connections of their own, so that a long step hides no progress and holds up no change.
type job struct {
	*Importer
	database string

	// failures has the loops that fail, by name.
	failures sync.Map
}

type failure struct {
	err   error
	since time.Time
}

func (j *job) run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { j.loop(ctx, "steer", j.steer) })
	loops.Go(func() { j.loop(ctx, "send changes back", j.flowBack) })
	sides := newLink(j.config, j.from, j.database)
	loops.Go(func() { spareKeyless(ctx, sides.target, local(j.config, j.database).Connect) })
	loops.Go(func() {
		spareKeyless(ctx, sides.source, func(ctx context.Context) (*pgx.Conn, error) { return j.from.connect(ctx, j.database, nil) })
	})
	j.watch(ctx)
	loops.Wait()
}

// loop repeats the work, with a new link after each failure.
func (j *job) loop(ctx context.Context, name string, work func(ctx context.Context, l *link, working func()) error) {
	for range pace.Every(ctx, every) {
		l, err := connect(ctx, j.config, j.from, j.database)
		if err == nil {
			err = work(ctx, l, func() { j.failures.Delete(name) })
			l.close(ctx)
		}
		if ctx.Err() == nil && err != nil {
			j.fail(name, err)
		}
	}
}

func (j *job) fail(name string, err error) {
	last := failure{errors.New(""), time.Now()}
	if known, found := j.failures.Load(name); found {
		last = known.(failure)
	}
	if last.err.Error() != err.Error() {
		log.Printf("import of %q: %v", j.database, err)
	}
	j.failures.Store(name, failure{err, last.since})
}

func (j *job) steer(ctx context.Context, l *link, working func()) error {
	if err := l.evictFormerPrimaries(ctx); err != nil {
		return err
	}
	return sparingly(ctx, func() (more bool, err error) {
		if err = l.exclusively(ctx, func() (err error) { more, err = l.advance(ctx); return err }); err == nil {
			working()
		}
		return more, err
	})
}

// sparingly repeats a look at the catalog until it fails. A large one then takes no more than a fifth of a core.
func sparingly(ctx context.Context, look func() (again bool, err error)) (err error) {
	var restUntil time.Time
	for now := range pace.Every(ctx, every/2) {
		for again := now.After(restUntil); again; {
			began := time.Now()
			if again, err = look(); err != nil {
				return err
			}
			restUntil = time.Now().Add(min(4*time.Since(began), 5*time.Second))
		}
	}
	return nil
}

// spareKeyless is a loop of its own for each side, since an application's updates wait for it: no long step and no outage of the other side holds it up.
func spareKeyless(ctx context.Context, s side, connect func(context.Context) (*pgx.Conn, error)) {
	for range pace.Every(ctx, every) {
		var err error
		if s.Conn, err = connect(ctx); err == nil {
			_ = sparingly(ctx, func() (bool, error) { return false, s.spareKeyless(ctx) }) // the other loops tell of a side that fails
			_ = s.Close(ctx)
		}
	}
}
