package importing

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"

	"pgkeel/agent/internal/host/pace"
	"pgkeel/agent/internal/ops/importing/flowback"
)

// job is the import of one database. Its three loops have a link each, so that a long step hides no progress and holds up no change.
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
	var restUntil time.Time
	for now := range pace.Every(ctx, every/2) {
		for more := now.After(restUntil); more; {
			more, now = false, time.Now()
			if err := l.exclusively(ctx, func() (err error) { more, err = l.advance(ctx); return err }); err != nil {
				return err
			}
			working()
			// The looks at a large catalog take no more than a fifth of one of the source's cores.
			restUntil = time.Now().Add(min(4*time.Since(now), 5*time.Second))
		}
	}
	return nil
}

// flowBack applies this cluster's changes to the source, for as long as that may lack some.
func (j *job) flowBack(ctx context.Context, l *link, working func()) error {
	for range pace.Every(ctx, every/2) {
		here, err := l.target.gate(ctx)
		if err == nil && (here == open || here == shut) {
			err = l.flowBack(ctx, working)
		}
		if err != nil {
			return err
		}
		working()
	}
	return nil
}

func (l *link) flowBack(ctx context.Context, working func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The source's own search_path stays, since the operators of a key's type may be in any schema.
	destination, err := l.login.connect(ctx, l.database, map[string]string{})
	if err != nil {
		return err
	}
	defer destination.Close(ctx)
	if err := (side{Conn: destination, name: l.source.name}).suspendTriggers(ctx); err != nil {
		return err
	}
	origin, err := local(l.config, l.database).With("replication", "database").With("wal_sender_timeout", "1min").With("extra_float_digits", "3").Connect(ctx)
	if err != nil {
		return err
	}
	defer origin.Close(ctx)
	applied, err := one[pglogrepl.LSN](ctx, l.source, `SELECT applied::text FROM pgkeel_import.gate`)
	if err != nil {
		return err
	}

	err = flowback.Stream{
		Origin: origin.PgConn(), Slot: l.target.slot, Publications: publications, Start: applied, Destination: destination,
		Progress: `UPDATE pgkeel_import.gate SET applied = $2 WHERE applied = $1 AND state = 'drained'`,
		// It ends with the way back, so that the slot is free to be skipped.
		GoesOn: func(committed bool) bool {
			if committed {
				working()
			}
			here, err := l.target.gate(ctx)
			return err == nil && here != drained
		},
	}.Run(ctx)
	if err != nil {
		return fmt.Errorf("changes do not flow back to the source: %w", err)
	}
	return nil
}

// suspendTriggers is for a session that repeats changes, whose triggers have fired already. A role that may not set this can have it as a default.
func (s side) suspendTriggers(ctx context.Context) error {
	return s.run(ctx, `SELECT set_config('session_replication_role', 'replica', false) WHERE current_setting('session_replication_role') <> 'replica'`)
}
