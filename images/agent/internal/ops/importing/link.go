// Package importing copies databases from another PostgreSQL, follows their changes through a subscription, and moves the
// writes between the two sides. All of its state is in the two databases, so any primary carries on where another stopped.
package importing

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
)

// link is one database, with a connection to each side.
type link struct {
	config   spec.Config
	login    source
	database string

	source, target side
	lastRareStep   time.Time
}

// side is the source's database, or this cluster's.
type side struct {
	*pgx.Conn
	// name is for messages.
	name string
	// user is the only one who may write there while the other side takes the applications' writes.
	user string
	// slot has the changes that leave this side, and beacon is the table by which their way is timed.
	slot   string
	beacon table
}

// connect returns a link for the caller to close.
func connect(ctx context.Context, c spec.Config, from source, database string) (*link, error) {
	l := newLink(c, from, database)
	var err error
	if l.target.Conn, err = local(c, database).Connect(ctx); err != nil {
		return nil, err
	}
	if l.source.Conn, err = from.connect(ctx, database, nil); err != nil {
		l.close(ctx)
		return nil, err
	}
	return l, nil
}

func newLink(c spec.Config, from source, database string) *link {
	// Slots are the server's, and several clusters may import from one.
	slot := fmt.Sprintf("pgkeel_import_%s_%.4x", c.Backup.ID, sha256.Sum256([]byte(database)))
	return &link{
		config: c, login: from, database: database,
		source: side{name: "the source", user: from.User, slot: slot, beacon: table{ownSchema, "source_beacon"}},
		target: side{name: "this cluster", user: "postgres", slot: slot + "_back", beacon: table{ownSchema, "target_beacon"}},
	}
}

// local waits for a standby, unlike the agent's other sessions: no failover may take a step of an import back.
func local(c spec.Config, database string) session.Target {
	return session.Local(c, database).With("synchronous_commit", "on").With("session_replication_role", "replica")
}

func (l *link) close(ctx context.Context) {
	for _, s := range []side{l.source, l.target} {
		if s.Conn != nil {
			_ = s.Close(ctx) // the server notices either way
		}
	}
}

// subscription has the name of the slot that it reads.
func (l *link) subscription() string { return l.source.slot }

// lock keeps the agent and the commands from steering one import at once.
const lock = `hashtext('pgkeel_import')`

// exclusively skips the work while a command is at it.
func (l *link) exclusively(ctx context.Context, work func() error) error {
	if locked, err := one[bool](ctx, l.target, `SELECT pg_try_advisory_lock(`+lock+`)`); !locked {
		return err
	}
	if err := work(); err != nil {
		return err // the caller closes the link
	}
	return l.target.run(ctx, `SELECT pg_advisory_unlock(`+lock+`)`)
}

// takeOver holds the lock until the link is closed.
func (l *link) takeOver(ctx context.Context) error {
	if err := l.target.run(ctx, `SET LOCAL lock_timeout = '30s'`, `SELECT pg_advisory_lock(`+lock+`)`); err != nil {
		return fmt.Errorf("another command is at work on %q: %w", l.database, err)
	}
	return nil
}

// major is PostgreSQL's version: 9 for all before 10.
func (s side) major() int {
	version := s.PgConn().ParameterStatus("server_version")
	major, _ := strconv.Atoi(version[:len(version)-len(strings.TrimLeft(version, "0123456789"))]) // 0 is refused as too old
	return major
}

// run makes one transaction of the statements.
func (s side) run(ctx context.Context, statements ...string) error {
	_, err := s.Exec(ctx, strings.Join(statements, ";\n"))
	return s.wrap(err)
}

func (s side) wrap(err error) error {
	if err != nil {
		return fmt.Errorf("on %s: %w", s.name, err)
	}
	return nil
}

func one[T any](ctx context.Context, s side, query string, args ...any) (value T, err error) {
	err = s.QueryRow(ctx, query, args...).Scan(&value)
	return value, s.wrap(err)
}

func texts(ctx context.Context, s side, query string, args ...any) ([]string, error) {
	return one[[]string](ctx, s, "SELECT ARRAY("+query+")::text[]", args...)
}

func structs[T any](ctx context.Context, s side, query string, args ...any) ([]T, error) {
	rows, _ := s.Query(ctx, query, args...) // CollectRows returns the error
	all, err := pgx.CollectRows(rows, pgx.RowToStructByPos[T])
	return all, s.wrap(err)
}
