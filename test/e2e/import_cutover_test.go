package e2e

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"pgkeel/test/cluster"
)

func (m move) anOpenTransactionCallsItOff(t *testing.T) {
	step(t, "before the tables have their guards, it is in the way of those")
	writer := dial(t, m.old)
	writer.do("BEGIN; INSERT INTO twins VALUES ('slow', 0)")
	assert.Contains(t, m.refused(t, "witness", "sudo pgkeel cutover", ""), "a long transaction on the source")
	writer.do("COMMIT")

	step(t, "a subscription that is held up ends the next try before the pause, but leaves the guards")
	primary := m.WaitHealthy(t).Primary
	m.SQL(t, primary, "\\connect app\nALTER TABLE pgkeel_import.source_beacon ADD CONSTRAINT brake CHECK (false) NOT VALID")
	m.Run(t, primary, "sudo timeout --signal INT 5 pgkeel cutover --force || true")
	m.SQL(t, primary, "\\connect app\nALTER TABLE pgkeel_import.source_beacon DROP CONSTRAINT brake")
	m.AwaitCleanCheck(t, "")

	step(t, "from then on it is in the way of the pause")
	writer.do("BEGIN; INSERT INTO twins VALUES ('slow', 0)")
	said := m.refused(t, "witness", "sudo pgkeel cutover", "")
	assert.Contains(t, said, fmt.Sprint("still open after 5s: process ", writer.PID()))
	assert.Contains(t, said, "called off, and the source takes the writes")
	writer.do("COMMIT")

	step(t, "a source that does not answer, here for the lock on a sequence, ends the pause too")
	writer.do("BEGIN; ALTER SEQUENCE tickets RENAME TO locked")
	said = m.refused(t, "witness", "sudo pgkeel cutover", "")
	assert.Contains(t, said, "deadline exceeded")
	assert.Contains(t, said, "called off, and the source takes the writes")
	writer.do("ROLLBACK")
	changeShop(t, m.old)
	refusesWrites(t, m.next)
}

func (m move) anInterruptedCutoverGoesOn(t *testing.T) {
	primary, writer := m.WaitHealthy(t).Primary, dial(t, m.old)
	writer.do("BEGIN; INSERT INTO twins VALUES ('last', 0)")
	m.Run(t, primary, "sudo systemd-run --collect /usr/local/bin/pgkeel cutover")
	cluster.Eventually(t, "the cutover has shut the source", func() error {
		if m.source.SQL(t, "app", "SELECT state FROM pgkeel_import.gate") != "shut" {
			return errors.New("it has not")
		}
		return nil
	})
	powerOn := m.powerOff(t, primary)
	writer.do("COMMIT")
	m.awaitSuccessor(t, primary)
	powerOn()

	m.WaitFor(t, "the status tells", func(s cluster.Status) bool { return len(s.Imports) == 2 && s.Imports[1].State == "cutting over" })
	refusesWrites(t, m.old)
	refusesWrites(t, m.next)
	m.WaitHealthy(t)
	m.AwaitCleanCheck(t, "")
	assert.Contains(t, m.cutover(t, ""), "The writes now go to this cluster")
	assert.Equal(t, "1", dial(t, m.next).do("SELECT count(*) FROM twins WHERE kind = 'last'"))
	refusesWrites(t, m.old)
	assert.Contains(t, m.cutover(t, ""), "The writes go to this cluster already")
	assert.Contains(t, m.refused(t, "witness", "sudo pgkeel import --restart app", ""), "has been cut over")
}

func (m move) changesFlowBack(t *testing.T) {
	changeShop(t, m.next)
	dial(t, m.next).do("UPDATE bulk SET late = 2 WHERE id <= 20000; INSERT INTO masters VALUES ('Name'); UPDATE masters SET name = 'NAME'")
	dial(t, m.URI(t, oddDatabase, "read_write")).do("TRUNCATE odd; INSERT INTO odd DEFAULT VALUES")

	step(t, "a column changes its type on both sides, after a row of the old type has flowed back")
	here, there := dial(t, m.next), dial(t, m.source.URI("mover", moverPassword, "app"))
	here.do("INSERT INTO visits VALUES (1, '2020-01-01'); UPDATE visits SET day = day + 1")
	cluster.Eventually(t, "the row is there", func() error { _, err := there.try("SELECT 1 / count(*) FROM visits"); return err })
	for _, side := range []client{there, here} {
		side.do("ALTER TABLE visits ALTER day TYPE timestamp")
	}
	here.do("INSERT INTO visits VALUES (2, '2020-01-01 12:34')")

	step(t, "a table that is new on both sides forbids the return while it has rows")
	for _, side := range []client{there, here} {
		side.do("BEGIN; SET LOCAL ROLE app; CREATE TABLE public.newcomer (id int PRIMARY KEY); COMMIT")
	}
	here.do("INSERT INTO newcomer VALUES (1)")
	assert.Contains(t, m.refused(t, "witness", "sudo pgkeel cutover --back --force", ""), "drop the tables there: public.newcomer")
	here.do("TRUNCATE newcomer")

	m.source.Crash(t)
	changeShop(t, m.next)
	primary := m.WaitHealthy(t).Primary
	powerOn := m.powerOff(t, primary)
	m.awaitSuccessor(t, primary)
	m.source.Start(t)
	powerOn()
	m.WaitHealthy(t)
	changeShop(t, m.next)

	m.AwaitImports(t, "cut over")
	m.AwaitCleanCheck(t, "--back")
	assert.Equal(t, "2020-01-02 00:00:00\n2020-01-01 12:34:00", dial(t, m.old).do("SELECT day FROM visits ORDER BY id"))
	cluster.AwaitSameRows(t, m.source.URI("app", "app", oddDatabase), m.URI(t, oddDatabase, "read_write"))
}
