package importing

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"
)

// stage is how far the copy has come. It is in this cluster's database.
type stage string

const (
	tables  stage = "tables"
	rows    stage = "rows"
	indexes stage = "indexes"
	copied  stage = "copied"
)

var copySchema = []string{
	`CREATE TABLE pgkeel_import.copy (stage text PRIMARY KEY, archive bytea, later text[], source_objects jsonb, target_objects jsonb, slot_timeline text)`,
	`INSERT INTO pgkeel_import.copy VALUES ('` + string(tables) + `')`,
	`CREATE TABLE pgkeel_import.copied (relation regclass PRIMARY KEY, signature text NOT NULL)`,
	`GRANT SELECT ON pgkeel_import.copy, pgkeel_import.copied TO pg_database_owner`,
}

func setStage(to stage) string { return `UPDATE pgkeel_import.copy SET stage = '` + string(to) + `'` }

// state is all that the next step depends on.
type state struct {
	source, target gate
	stage          stage
}

func (l *link) state(ctx context.Context) (s state, err error) {
	if s.target, err = l.target.gate(ctx); err != nil {
		return s, err
	}
	if s.target != absent {
		if s.stage, err = one[stage](ctx, l.target, `SELECT stage FROM pgkeel_import.copy`); err != nil {
			return s, err
		}
	}
	s.source, err = l.source.gate(ctx)
	if err == nil && s.source == absent && s.target != absent {
		err = fmt.Errorf("the source lacks the schema %s, so it is not the server that was copied", ownSchema)
	}
	return s, err
}

// advance takes one step, and reports whether the next need not wait.
func (l *link) advance(ctx context.Context) (more bool, err error) {
	s, err := l.state(ctx)
	switch {
	case err != nil:
		return false, err
	case s.source == absent:
		return true, l.source.run(ctx, slices.Concat(l.source.gateSchema(open), l.source.publicationSchema())...)
	case s.target == absent && s.source != open:
		return false, errors.New("the source has been cut over, and this cluster's database has been dropped since")
	case s.target == absent:
		return true, l.target.run(ctx, slices.Concat(l.target.gateSchema(drained), l.target.publicationSchema(), copySchema)...)
	case s.stage == tables:
		log.Printf("import of %q: creating the tables", l.database)
		return true, inTurn(ctx, l.target.guardDDL, l.createTables)
	case s.stage == rows:
		return l.copyRows(ctx)
	case s.stage == indexes:
		log.Printf("import of %q: the rows are copied; creating the other indexes", l.database)
		return true, inTurn(ctx, l.finishSchema, l.prepareWayBack, l.finishCopy)
	case s.source == open:
		return false, inTurn(ctx, l.subscribe, l.endHangingLogins, l.follow, l.prepareWayBack, l.nowAndThen(l.target.releaseWAL))
	case s.target == open:
		return false, inTurn(ctx, l.subscribe, l.source.guardTables, l.nowAndThen(l.source.releaseWAL))
	default:
		return false, nil // a cutover was interrupted, and the next one goes on from there
	}
}

func inTurn(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// nowAndThen is for the step that the server logs each time.
func (l *link) nowAndThen(step func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if time.Since(l.lastRareStep) < 8*time.Second {
			return nil
		}
		l.lastRareStep = time.Now()
		return step(ctx)
	}
}

// copyRows stops the subscription when it is done: an index that is being built would hold it up, and a foreign key deadlock with it.
func (l *link) copyRows(ctx context.Context) (done bool, err error) {
	if err := inTurn(ctx, l.startOverAfterFailover, l.subscribe, l.endHangingLogins); err != nil {
		return false, err
	}
	if runs, err := l.subscriptionRuns(ctx); err != nil {
		return false, err
	} else if !runs {
		return true, l.target.run(ctx, l.alterSubscription("ENABLE"))
	}
	if done, err = l.cover(ctx); !done || err != nil {
		return false, err
	}
	return true, l.target.run(ctx, l.alterSubscription("DISABLE"), setStage(indexes))
}

// startOverAfterFailover is for a source whose new primary lacks the slot. One that has gone in any other way was
// probably dropped to spare the source's disk, and is not made again unasked.
func (l *link) startOverAfterFailover(ctx context.Context) error {
	timeline, err := one[string](ctx, l.source, `SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)`)
	if err != nil {
		return err
	}
	if same, err := one[bool](ctx, l.target, `SELECT slot_timeline IS NOT DISTINCT FROM $1 FROM pgkeel_import.copy`, timeline); same || err != nil {
		return err
	}
	slot, err := l.source.slotState(ctx)
	if err == nil && !slot.Exists {
		err = inTurn(ctx, l.unsubscribe, l.dropCopySlots)
	}
	if err == nil {
		_, err = l.target.Exec(ctx, `UPDATE pgkeel_import.copy SET slot_timeline = $1`, timeline)
	}
	return err
}

func (l *link) finishCopy(ctx context.Context) error {
	if _, err := l.target.Exec(ctx, `UPDATE pgkeel_import.copy SET target_objects = (`+objectsQuery+`)`); err != nil {
		return err
	}
	return l.target.run(ctx, l.alterSubscription("ENABLE"), setStage(copied), `UPDATE pgkeel_import.copy SET archive = NULL, later = NULL`)
}

func (l *link) follow(ctx context.Context) error {
	whole, err := l.cover(ctx)
	if whole && err == nil {
		err = l.dropCopySlots(ctx)
	}
	if err != nil {
		return err
	}
	return l.target.guardTables(ctx)
}

// dropCopySlots is for a time when no table is being copied. A failover of either side may have left one, which would keep WAL for good.
func (l *link) dropCopySlots(ctx context.Context) error {
	pattern, err := l.target.copySlots(ctx)
	if err != nil {
		return err
	}
	return l.source.dropSlots(ctx, pattern)
}

// prepareWayBack comes long before the cutover, so that the standbys have the slot by then.
func (l *link) prepareWayBack(ctx context.Context) error {
	shared, err := l.target.shared(ctx, l.source)
	if err != nil {
		return err
	}
	if err := l.target.publish(ctx, shared); err != nil {
		return err
	}
	return l.target.ensureSlot(ctx)
}
