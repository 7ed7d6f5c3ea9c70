package importing

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"pgkeel/agent/internal/host/session"
)

const ownSubscription = `(SELECT oid FROM pg_subscription WHERE subname = $1)`

// subscribe makes the subscription if there is none, and gives it the login that is declared now.
func (l *link) subscribe(ctx context.Context) error {
	conninfo := l.login.conninfo(l.database)
	has, err := texts(ctx, l.target, `SELECT subconninfo FROM pg_subscription WHERE subname = $1`, l.subscription())
	switch {
	case err != nil || slices.Contains(has, conninfo):
		return err
	case len(has) > 0:
		return l.target.run(ctx, l.alterSubscription("CONNECTION "+session.Literal(conninfo)))
	}
	if err := l.source.ensureSlot(ctx); err != nil {
		return err
	}
	// As a table's owner, it could not write to one with row security.
	return l.target.run(ctx, fmt.Sprintf(`CREATE SUBSCRIPTION %s CONNECTION %s PUBLICATION %s WITH (connect = false, streaming = off, run_as_owner = true)`,
		l.subscription(), session.Literal(conninfo), publications))
}

// endHangingLogins stands in for connect_timeout, which a subscription's workers ignore.
func (l *link) endHangingLogins(ctx context.Context) error {
	_, err := l.target.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_subscription JOIN pg_stat_activity USING (pid)
		WHERE subname = $1 AND wait_event = 'LibpqwalreceiverConnect' AND backend_start < now() - interval '15 seconds'`, l.subscription())
	return l.target.wrap(err)
}

func (l *link) alterSubscription(how string) string {
	return "ALTER SUBSCRIPTION " + l.subscription() + " " + how
}

func (l *link) subscriptionRuns(ctx context.Context) (bool, error) {
	return one[bool](ctx, l.target, `SELECT EXISTS (SELECT FROM pg_subscription WHERE subname = $1 AND subenabled)`, l.subscription())
}

// resumeSubscription skips what the source has got from this cluster since the subscription stopped.
func (l *link) resumeSubscription(ctx context.Context) error {
	if runs, err := l.subscriptionRuns(ctx); runs || err != nil {
		return err
	}
	position, err := l.source.durablePosition(ctx)
	if err != nil {
		return err
	}
	if _, err := l.target.Exec(ctx, `SELECT pg_replication_origin_advance('pg_' || `+ownSubscription+`, $2::text::pg_lsn)`, l.subscription(), position); err != nil {
		return l.target.wrap(err)
	}
	return l.target.run(ctx, l.alterSubscription("ENABLE"))
}

// unsubscribe needs no source, and leaves its slots.
func (l *link) unsubscribe(ctx context.Context) error {
	if exists, err := one[bool](ctx, l.target, `SELECT `+ownSubscription+` IS NOT NULL`, l.subscription()); !exists {
		return err
	}
	return l.target.run(ctx, l.alterSubscription("DISABLE"), l.alterSubscription("SET (slot_name = NONE)"), "DROP SUBSCRIPTION "+l.subscription())
}

// subscribedTable is one that the subscription knows.
type subscribedTable struct {
	Schema, Name string
	Ready        bool
	// Signature is the one that the table had on the source when its copy began.
	Signature string
	// CatchUpSlot is set while the table needs a slot of its own to catch up.
	CatchUpSlot string
}

func (l *link) subscribed(ctx context.Context) ([]subscribedTable, error) {
	return structs[subscribedTable](ctx, l.target, `
		SELECT nspname::text, relname::text, srsubstate = 'r', coalesce(signature, ''),
			CASE srsubstate WHEN 'f' THEN format('pg_%s_sync_%s_%s', srsubid, srrelid, system_identifier) ELSE '' END
		FROM pg_control_system(), pg_subscription_rel JOIN pg_class c ON c.oid = srrelid JOIN pg_namespace n ON n.oid = relnamespace
		LEFT JOIN pgkeel_import.copied ON relation = srrelid WHERE srsubid = `+ownSubscription, l.subscription())
}

// coverage compares the tables that both sides have with those that the subscription follows.
type coverage struct {
	wanted map[table]traits
	// sound are followed without a gap since their copy began.
	sound map[table]traits
	// subscribed counts all that the subscription knows, and ready the sound ones that are copied.
	subscribed, ready int
}

func (c coverage) whole() bool { return c.ready == len(c.wanted) }

func (l *link) coverage(ctx context.Context) (c coverage, err error) {
	if c.wanted, err = l.source.shared(ctx, l.target); err != nil {
		return c, err
	}
	published, err := l.source.stillPublished(ctx, c.wanted)
	if err != nil {
		return c, err
	}
	// A table that catches up both before and after this look has had its slot all the while, unless a failover has lost it.
	before, err := l.subscribed(ctx)
	if err != nil {
		return c, err
	}
	slots, err := texts(ctx, l.source, `SELECT slot_name FROM pg_replication_slots`)
	if err != nil {
		return c, err
	}
	subscribed, err := l.subscribed(ctx)
	c.sound, c.subscribed = map[table]traits{}, len(subscribed)
	for _, has := range subscribed {
		t := table{has.Schema, has.Name}
		stranded := has.CatchUpSlot != "" && !slices.Contains(slots, has.CatchUpSlot) && slices.Contains(before, has)
		if now, found := published[t]; found && now.Signature == has.Signature && !stranded {
			c.sound[t] = now
			if has.Ready {
				c.ready++
			}
		}
	}
	return c, err
}

// cover has every table copied that is not followed soundly, such as one that has gained a replica identity.
// It reports whether all are copied.
func (l *link) cover(ctx context.Context) (bool, error) {
	c, err := l.coverage(ctx)
	if err != nil {
		return false, err
	}
	// The subscription forgets a table that is not published.
	if err := l.source.publish(ctx, c.sound); err != nil || len(c.sound) == len(c.wanted) && len(c.sound) == c.subscribed {
		return c.whole(), err
	}
	refresh := l.alterSubscription("REFRESH PUBLICATION")
	if err := l.target.run(ctx, refresh); err != nil {
		return false, err
	}
	if err := l.restartWorker(ctx); err != nil {
		return false, err
	}
	anew := maps.Clone(c.wanted)
	maps.DeleteFunc(anew, func(t table, _ traits) bool { _, sound := c.sound[t]; return sound })
	for t, has := range anew {
		statements := []string{fmt.Sprintf(`INSERT INTO pgkeel_import.copied VALUES (%s::regclass, %s)
			ON CONFLICT (relation) DO UPDATE SET signature = excluded.signature`, session.Literal(t.quoted()), session.Literal(has.Signature))}
		if has.FullIdentity {
			statements = append(statements, "ALTER TABLE ONLY "+t.quoted()+" REPLICA IDENTITY FULL")
		}
		// A foreign key would forbid TRUNCATE.
		if err := l.target.run(ctx, append(statements, "DELETE FROM ONLY "+t.quoted())...); err != nil {
			return false, err
		}
	}
	if err := l.source.publish(ctx, c.wanted); err != nil {
		return false, err
	}
	if err := l.source.settlePublications(ctx); err != nil {
		return false, err
	}
	return false, l.target.run(ctx, refresh)
}

// restartWorker is for one that may have followed a table which is to be copied again. It would go on applying that table's
// changes, which the copy brings too.
func (l *link) restartWorker(ctx context.Context) error {
	stuck, err := one[bool](ctx, l.target, `SELECT coalesce(bool_or(NOT pg_terminate_backend(pid, 30000)), false) FROM pg_stat_subscription
		WHERE subname = $1 AND relid IS NULL AND pid IS NOT NULL AND EXISTS (SELECT FROM pgkeel_import.copied)`, l.subscription())
	if stuck {
		return errors.New("the subscription's worker does not end")
	}
	return err
}
