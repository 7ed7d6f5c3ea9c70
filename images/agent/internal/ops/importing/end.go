package importing

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/pace"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/alert"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/observe/problems"
	"pgkeel/agent/internal/ops/provision"
)

// giveUpAfter is for a source that has been destroyed, which looks like one that is down.
const giveUpAfter = 24 * time.Hour

func ending(database string) string { return fmt.Sprintf("remove the import of %q", database) }

// end cleans up after an import that is no longer declared. An apply waits for its first few tries.
func (i *Importer) end(ctx context.Context, database string) {
	const triesOfAnApply = 3
	work, tries := ending(database), 0
	defer i.problems.Raise(work)
	defer i.problems.Note(work, nil)
	for range pace.Every(ctx, every) {
		l := newLink(i.config, i.from, database)
		err := l.end(ctx)
		if l.close(ctx); err == nil {
			return
		}
		if tries++; tries < triesOfAnApply {
			i.problems.Note(work, problems.ErrNotYet)
			continue
		}
		i.problems.Note(work, nil)
		i.problems.Raise(work, alert.Alert{
			Name: alert.ImportHoldsWAL, Summary: fmt.Sprintf("The import of %q is removed, but the source may still have its slot %s: %v.", database, l.source.slot, err),
			Action: "Make the source reachable, or drop the slot there. If the source is gone for good, this alert ends within a day.",
		})
	}
}

func (l *link) end(ctx context.Context) error {
	return local(l.config, session.Database).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		const row = ` WHERE cluster = $1 AND database = $2`
		here := side{Conn: conn, name: l.target.name}
		removed, err := one[time.Time](ctx, here, `UPDATE pgkeel.imports SET removed = coalesce(removed, now())`+row+` RETURNING removed`, l.config.Backup.ID, l.database)
		if err != nil {
			return err
		}
		copySlots, err := here.copySlots(ctx)
		if err != nil {
			return err
		}
		if err := l.endHere(ctx); err != nil {
			return err
		}
		if err := l.endThere(ctx, copySlots); err != nil && time.Since(removed) < giveUpAfter {
			return err
		} else if err != nil {
			log.Printf("import of %q: giving up on the source: %v", l.database, err)
		}
		_, err = conn.Exec(ctx, `DELETE FROM pgkeel.imports`+row, l.config.Backup.ID, l.database)
		return err
	})
}

func (l *link) endHere(ctx context.Context) (err error) {
	if l.target.Conn, err = local(l.config, l.database).Connect(ctx); session.HasCode(err, session.UndefinedDatabase) {
		return nil
	} else if err != nil {
		return err
	}
	if err := inTurn(ctx, l.takeOver, l.unsubscribe); err != nil {
		return err
	}
	return l.target.leave(ctx, "")
}

func (l *link) endThere(ctx context.Context, copySlots string) (err error) {
	if l.source.Conn, err = l.login.connect(ctx, l.database, nil); session.HasCode(err, session.UndefinedDatabase) {
		return nil
	} else if err != nil {
		return err
	}
	if err := l.evictFormerPrimaries(ctx); err != nil {
		return err
	}
	return l.source.leave(ctx, copySlots)
}

// leave keeps the gate of a drained side, which is out of date from now on, and must take no writes.
func (s side) leave(ctx context.Context, copySlots string) error {
	if err := s.dropSlots(ctx, s.slot+"|"+copySlots); err != nil {
		return err
	}
	state, err := s.gate(ctx)
	if err != nil || state == absent {
		return err
	}
	if err := s.dropPublications(ctx); err != nil || state == drained {
		return err
	}
	return s.dropGate(ctx)
}

// forgetWhenClean runs on every data node, since any of them may be the primary by the time that the source answers.
func (i *Importer) forgetWhenClean(ctx context.Context) {
	for range pace.Every(ctx, 2*every) {
		err := session.Local(i.config, session.Database).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
			// Until then, a standby may not have replayed the import's beginning.
			arrived, err := provision.Arrived(ctx, conn, i.config)
			if err != nil || !arrived {
				return errors.Join(err, problems.ErrNotYet)
			}
			if left, err := registered(ctx, conn, i.config); err != nil || len(left) > 0 {
				return errors.Join(err, problems.ErrNotYet)
			}
			return forgetSource()
		})
		if err == nil {
			return
		}
	}
}

// Restart drops this cluster's copy of a database, which the agent then makes anew. It runs on the primary.
func Restart(ctx context.Context, c spec.Config, database string) error {
	// An earlier run may have been interrupted after the drop.
	if err := provision.Apply(ctx, c); err != nil {
		return err
	}
	l, err := connect(ctx, c, declaredSource(c), database)
	if err != nil {
		return err
	}
	defer l.close(ctx)
	if err := l.takeOver(ctx); err != nil {
		return err
	}
	here, hereErr := l.target.gate(ctx)
	there, thereErr := l.source.gate(ctx)
	if err := errors.Join(hereErr, thereErr); err != nil || here == absent {
		return err
	}
	if here != drained || there != open && there != absent {
		return fmt.Errorf("%q has been cut over, so this cluster may have writes that the source lacks. Run `pgkeel cutover --back` first", database)
	}
	copySlots, err := l.target.copySlots(ctx)
	if err != nil {
		return err
	}
	if err := l.unsubscribe(ctx); err != nil {
		return err
	}
	// Its reader takes a moment to end.
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		if err = l.source.leave(ctx, copySlots); err == nil {
			break
		} else if time.Since(began) > 10*time.Second {
			return err
		}
	}
	err = local(c, session.Database).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "DROP DATABASE "+pgx.Identifier{database}.Sanitize()+" WITH (FORCE)")
		return err
	})
	return errors.Join(err, provision.Apply(ctx, c))
}
