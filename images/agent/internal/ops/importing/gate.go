package importing

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/session"
)

// ownSchema is in the database of each side.
const ownSchema = "pgkeel_import"

// gate says whether a side takes the applications' writes. One side may open only while the other is drained.
type gate string

const (
	// absent is the gate of a side where the import has not begun.
	absent gate = ""
	open   gate = "open"
	// shut takes no writes, and may have some that the other side lacks.
	shut gate = "shut"
	// drained takes no writes, and the other side has all that it took. Its slot has nothing of use.
	drained gate = "drained"
)

// gate fails if another import has the side.
func (s side) gate(ctx context.Context) (gate, error) {
	if exists, err := one[bool](ctx, s, `SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)`, ownSchema); !exists {
		return absent, err
	}
	var state gate
	var slot string
	if err := s.QueryRow(ctx, `SELECT state, slot FROM pgkeel_import.gate`).Scan(&state, &slot); err != nil {
		return absent, s.wrap(err)
	}
	if slot != s.slot {
		return absent, fmt.Errorf("%s has the schema %s of another import, with the slot %s. Remove that import_from, or else drop the schema", s.name, ownSchema, slot)
	}
	return state, nil
}

// gateSchema returns what each side has. The tables have keys, since a publication of all tables would forbid their updates.
func (s side) gateSchema(state gate) []string {
	return []string{
		`CREATE SCHEMA pgkeel_import`,
		// claim is that of the latest cutover, and applied how far the changes that flow back have come.
		`CREATE TABLE pgkeel_import.gate (slot text PRIMARY KEY, state text NOT NULL, claim text, applied pg_lsn)`,
		fmt.Sprintf(`INSERT INTO pgkeel_import.gate VALUES (%s, '%s')`, session.Literal(s.slot), state),
		`CREATE TABLE pgkeel_import.source_beacon (single boolean PRIMARY KEY, number bigint NOT NULL, sent timestamptz NOT NULL)`,
		`CREATE TABLE pgkeel_import.target_beacon (LIKE pgkeel_import.source_beacon INCLUDING ALL)`,
		`INSERT INTO pgkeel_import.source_beacon VALUES (true, 0, now())`,
		`INSERT INTO pgkeel_import.target_beacon VALUES (true, 0, now())`,
		// Otherwise an application's own pg_dump would fail.
		`GRANT USAGE ON SCHEMA pgkeel_import TO PUBLIC`,
		`GRANT SELECT ON ALL TABLES IN SCHEMA pgkeel_import TO PUBLIC`,
		s.guardFunction(state),
	}
}

const refusal = `RAISE read_only_sql_transaction USING MESSAGE = format('database %I takes no writes here', current_database()),
	DETAIL = 'It is one side of a pgkeel import, and the other side has the writes.', HINT = 'pgkeel cutover moves them.';`

// guardFunction has the state in its text: a transaction with an old snapshot would not see it in a table.
// A read-only default would not do either, since drivers overrule that.
func (s side) guardFunction(state gate) string {
	body := "BEGIN RETURN NULL; END"
	if state != open {
		body = fmt.Sprintf(`BEGIN IF session_user <> %s OR current_setting('session_replication_role') <> 'replica' THEN %s END IF; RETURN NULL; END`,
			session.Literal(s.user), refusal)
	}
	return `CREATE OR REPLACE FUNCTION pgkeel_import.guard() RETURNS trigger LANGUAGE plpgsql AS ` + session.Literal(body)
}

// guardDDL lets the superuser and the import's own user through. Plain PostgreSQL keeps event triggers for superusers; RDS and pgkeel do not.
func (s side) guardDDL(ctx context.Context) error {
	body := fmt.Sprintf(`BEGIN IF session_user <> %s AND (SELECT state <> 'open' FROM pgkeel_import.gate) THEN %s END IF; END`, session.Literal(s.user), refusal)
	return s.run(ctx,
		`CREATE OR REPLACE FUNCTION pgkeel_import.guard_ddl() RETURNS event_trigger LANGUAGE plpgsql
			SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS `+session.Literal(body),
		`DO $$ BEGIN CREATE EVENT TRIGGER pgkeel_import ON ddl_command_start EXECUTE PROCEDURE pgkeel_import.guard_ddl();
			EXCEPTION WHEN insufficient_privilege OR duplicate_object THEN NULL; END $$`)
}

const isGuarded = `EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgname = 'pgkeel_import' AND tgenabled = 'A')`

// guardStatements selects, for each table that lacks its guard, the statements that add it.
var guardStatements = `SELECT format('DROP TRIGGER IF EXISTS pgkeel_import ON %1$s;
	CREATE TRIGGER pgkeel_import BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON %1$s EXECUTE PROCEDURE pgkeel_import.guard();
	ALTER TABLE ONLY %1$s ENABLE ALWAYS TRIGGER pgkeel_import', c.oid::regclass) ` + relations(`relkind IN ('r', 'p') AND NOT `+isGuarded)

// guardTables changes nothing for the applications while the gate is open.
func (s side) guardTables(ctx context.Context) error { return s.alterEach(ctx, guardStatements) }

func (s side) dropGate(ctx context.Context) error {
	if err := s.alterEach(ctx, `SELECT format('DROP TRIGGER pgkeel_import ON %s', tgrelid::regclass) FROM pg_trigger WHERE tgname = 'pgkeel_import'`); err != nil {
		return err
	}
	return s.run(ctx, `DROP SCHEMA pgkeel_import CASCADE`)
}

// alterEach runs the statements that a query returns. It locks one table at a time, so it deadlocks with no application, and
// waits only a moment for each, since the table's writers queue behind it.
func (s side) alterEach(ctx context.Context, query string) error {
	// Autovacuum gives way only to one who has waited for a second.
	waits := []string{"50ms", "50ms", "100ms", "100ms", "200ms", "200ms", "1500ms", "1500ms"}
	statements, err := texts(ctx, s, query)
	for _, statement := range statements {
		for _, wait := range waits {
			if err = s.run(ctx, "SET LOCAL lock_timeout = '"+wait+"'", statement); !session.HasCode(err, session.LockNotAvailable) {
				break
			}
			time.Sleep(250 * time.Millisecond)
		}
		if session.HasCode(err, session.LockNotAvailable) {
			return fmt.Errorf("a long transaction on %s is in the way of this, so try again later: %.80s", s.name, statement)
		} else if err != nil {
			return err
		}
	}
	return err
}

// claim keeps every earlier cutover from moving this gate, such as one that still runs on a deposed primary.
func (s side) claim(ctx context.Context, claim string) (gate, error) {
	return one[gate](ctx, s, `UPDATE pgkeel_import.gate SET claim = $1 RETURNING state`, claim)
}

// moveGate runs the statements in the same transaction.
func (s side) moveGate(ctx context.Context, claim string, to gate, statements ...string) error {
	return s.wrap(pgx.BeginFunc(ctx, s.Conn, func(tx pgx.Tx) error {
		if moved, err := tx.Exec(ctx, `UPDATE pgkeel_import.gate SET state = $1 WHERE claim = $2`, to, claim); err != nil {
			return err
		} else if moved.RowsAffected() != 1 {
			return errors.New("a later cutover has taken over")
		}
		for _, statement := range append(statements, s.guardFunction(to)) {
			if _, err := tx.Exec(ctx, statement); err != nil {
				return err
			}
		}
		return nil
	}))
}

// awaitWriters returns once every transaction has ended that has begun to write to one of those tables. Each has a lock.
func (s side) awaitWriters(ctx context.Context, tables string, limit time.Duration) error {
	writing := `FROM pg_locks JOIN pg_class c ON c.oid = relation
		WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
			AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock') AND ` + tables
	writers, err := texts(ctx, s, `SELECT DISTINCT virtualtransaction `+writing)
	for began := time.Now(); err == nil; time.Sleep(5*time.Millisecond + time.Since(began)/20) {
		// One that is prepared meanwhile gets another name.
		var left []string
		left, err = texts(ctx, s, `SELECT DISTINCT coalesce('process ' || pid, 'a prepared transaction') `+writing+` AND (virtualtransaction = ANY ($1) OR pid IS NULL)`, writers)
		if err == nil && len(left) == 0 {
			return nil
		} else if err == nil && time.Since(began) > limit {
			return fmt.Errorf("writing transactions on %s are still open after %s: %s", s.name, limit, some(left))
		}
	}
	return err
}
