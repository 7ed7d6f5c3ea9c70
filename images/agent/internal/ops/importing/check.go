package importing

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/service/pgbouncer"
)

// Hindrance is something that a cutover would get wrong.
type Hindrance struct {
	Database, Sentence string
	// Fatal is set if --force is no way past it.
	Fatal bool
}

func (h Hindrance) String() string { return fmt.Sprintf("%s: %s", h.Database, h.Sentence) }

// lagLimit is well above the time between two beacons.
const lagLimit = 5 * time.Second

func (l *link) sides(back bool) (from, to side) {
	if back {
		return l.target, l.source
	}
	return l.source, l.target
}

// hindrances changes nothing. A side that is drained has nothing left to lose.
func (l *link) hindrances(ctx context.Context, back, forwards bool) (all []Hindrance, err error) {
	var fatal, losses findings
	s, err := l.state(ctx)
	from, to := l.sides(back)
	switch {
	case err != nil:
		return nil, err
	case s.target == absent:
		if fatal.add("The copy has not begun."); s.source == absent {
			if err := l.preflight(ctx, len(l.login.Databases)); err != nil {
				fatal.add("It cannot, since %v.", err)
			}
		}
	case back && s.target == drained || !back && s.source == drained:
		return nil, nil
	default:
		l.checkStream(ctx, &fatal, &losses, s, back)
		checkContents(ctx, &losses, from, l.subscription())
		l.checkSurroundings(ctx, &losses, from, to)
		if !back {
			l.checkWayBack(ctx, &losses)
		}
		if remedy := ", or copy again with `pgkeel import --restart`"; s.stage == copied {
			if back {
				remedy = ""
			}
			losses.name("The schemas differ. Make each change on both sides%s: %s.", remedy)(l.schemaDifferences(ctx))
		}
		if forwards && !pgbouncer.CanForward(l.database) {
			losses.add("pgbouncer can forward only a database whose name has ASCII letters, digits, dots, hyphens and underscores.")
		} else if forwards {
			_, others, err := l.verifiers(ctx)
			losses.name("The poolers can forward only a role that has one password on both clusters. These differ: %s.")(others, err)
		}
	}
	for _, f := range []*findings{&fatal, &losses} {
		for _, sentence := range f.sentences {
			all = append(all, Hindrance{l.database, sentence, f == &fatal})
		}
		if f.err != nil {
			return all, f.err
		}
	}
	return all, nil
}

// checkStream is about the way that the changes take.
func (l *link) checkStream(ctx context.Context, fatal, losses *findings, s state, back bool) {
	from, to := l.sides(back)
	if s.stage != copied {
		fatal.add("The copy is not finished; see `pgkeel status`.")
		return
	}
	if slot, err := from.slotState(ctx); err != nil {
		fatal.fail(err)
	} else if !slot.usable() {
		fatal.add("The slot %s on %s is lost, and with it changes that %s needs.", from.slot, from.name, to.name)
	}
	if lag, err := from.lag(ctx, to); errors.Is(err, errAhead) {
		fatal.add("The two sides differ: %v.", err)
	} else if err != nil {
		losses.fail(err)
	} else if lag > lagLimit {
		losses.add("The lag is %.0f s. Wait for %s to catch up; if it does not, the primary's journal says why.", lag.Seconds(), to.name)
	}
	if back {
		if _, err := l.appliedPosition(ctx); errors.Is(err, errGap) {
			fatal.add("The two sides differ: %v.", err)
		} else {
			fatal.fail(err)
		}
		fatal.name("The rows of these tables do not flow back, since they were made, or changed their key, after the cutover; and the return would replace them " +
			"with the source's. Move the rows there yourself and empty the tables here, or else drop the tables there: %s.")(l.stranded(ctx))
	} else if c, err := l.coverage(ctx); err != nil {
		fatal.fail(err)
	} else if !c.whole() {
		fatal.add("Tables are being copied again; see `pgkeel status`.")
	}
}

// stranded returns the tables that both sides have, and whose rows here are not published.
func (l *link) stranded(ctx context.Context) ([]string, error) {
	shared, err := l.target.shared(ctx, l.source)
	if err != nil {
		return nil, err
	}
	published, err := l.target.stillPublished(ctx, shared)
	maps.DeleteFunc(shared, func(t table, _ traits) (empty bool) {
		if _, found := published[t]; found || err != nil {
			return true
		}
		empty, err = one[bool](ctx, l.target, `SELECT NOT EXISTS (SELECT FROM ONLY `+t.quoted()+`)`)
		return empty
	})
	return names(shared), err
}

func (s side) keyless(ctx context.Context) ([]string, error) {
	tables, err := s.tables(ctx)
	maps.DeleteFunc(tables, func(_ table, has traits) bool { return has.Keyed })
	return names(tables), err
}

// checkContents is about what logical replication leaves behind.
func checkContents(ctx context.Context, f *findings, from side, ownSubscription string) {
	f.name("Only the inserts are followed of tables with no usable replica identity. Give them a primary key on both sides, or, unless they have "+
		"json or generated columns, REPLICA IDENTITY FULL on %s: %s.", from.name)(from.keyless(ctx))
	f.name("Subscriptions on %s would write on, past its guards. Disable them: %s.", from.name)(texts(ctx, from,
		`SELECT subname FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE datname = current_database() AND subenabled AND subname <> $1`, ownSubscription))
	f.name("The rows of unlogged tables stay behind on %s: %s.", from.name)(from.relationNames(ctx, `relkind = 'r' AND relpersistence = 'u'`))
	f.name("Large objects stay behind on %s, which has %s.", from.name)(texts(ctx, from, `SELECT count(*) FROM pg_largeobject_metadata HAVING count(*) > 0`))
	f.name("Prepared transactions on %s must end first: %s.", from.name)(texts(ctx, from, `SELECT gid FROM pg_prepared_xacts WHERE database = current_database()`))
}

// checkSurroundings is about what a database's applications rely on, and no dump of it holds.
func (l *link) checkSurroundings(ctx context.Context, f *findings, from, to side) {
	f.name("This cluster's image lacks the extensions %s.")(l.missingExtensions(ctx))
	f.name("These roles cannot log in to it on %s. On pgkeel, declare them in roles: %s.", to.name)(missingRoles(ctx, from, to))
	f.name("These settings of the database or its roles are not on %s: %s.", to.name)(lacking(ctx, from, to, `
		SELECT concat(entry, ' for ' || rolname) FROM pg_db_role_setting LEFT JOIN pg_roles r ON r.oid = setrole, pg_database d, unnest(setconfig) entry
		WHERE datname = current_database() AND setdatabase IN (0, d.oid)
			AND (setrole = 0 OR NOT rolsuper AND rolname <> $1 AND has_database_privilege(r.oid, d.oid, 'CONNECT') AND rolname !~ '^(pgkeel_|rds)')
		ORDER BY 1`, l.login.User))

	// Before PostgreSQL 15, only libc sorted a database.
	const collation = `SELECT concat(pg_encoding_to_char(encoding), ', ', CASE WHEN to_jsonb(d) ->> 'datlocprovider' = 'i' THEN 'ICU ' END,
		coalesce(to_jsonb(d) ->> 'datlocale', to_jsonb(d) ->> 'daticulocale', datcollate)) FROM pg_database d WHERE datname = current_database()`
	theirs, err := one[string](ctx, l.source, collation)
	f.fail(err)
	ours, err := one[string](ctx, l.target, collation)
	if f.fail(err); f.err == nil && plainCollation(theirs) != plainCollation(ours) {
		f.add("The encoding and collation are %s on the source, and %s on this cluster, so text sorts differently. The input databases has locale for that.", theirs, ours)
	}
}

// plainCollation makes one word of the spellings of a locale, and of those that sort by code point.
func plainCollation(text string) string {
	return strings.NewReplacer(".utf-8", "", ".utf8", "", "posix", "c").Replace(strings.ToLower(text))
}

func (l *link) checkWayBack(ctx context.Context, f *findings) {
	there, err := l.source.keyless(ctx)
	f.fail(err)
	here, err := l.target.keyless(ctx)
	here = slices.DeleteFunc(here, func(name string) bool { return slices.Contains(there, name) })
	f.name("Only the inserts would flow back of tables with no usable replica identity on this cluster: %s.")(here, err)

	err = l.source.suspendTriggers(ctx, forTransaction)
	if session.HasCode(err, session.InsufficientPrivilege) {
		f.add("There would be no way back, since %[1]s may not set session_replication_role on the source. "+
			"A superuser there can run: ALTER ROLE %[1]s SET session_replication_role = replica.", l.login.User)
	} else {
		f.fail(err)
	}
}
