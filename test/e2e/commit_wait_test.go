package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

// interruption is one attempt to end a commit's wait for the standby.
type interruption struct {
	name   string
	client func(t *testing.T, uri string, statements ...string) *committer
	pooled bool
	// In the statements, $row inserts the case's own row, and $gid names its prepared transaction.
	statements []string
	// prepared cases find their row in a prepared transaction.
	prepared bool
	by       interrupter
	// says is part of what the client is told once the standby is back. Without it, the client is lost before that.
	says  string
	fails bool
	// noRow is for a case that does not commit its row.
	noRow bool
}

type interrupter int

const (
	byCancelRequest interrupter = iota
	byCancelBackend
	byTerminateBackend
	// byTimeout is for a timeout that fires during the wait, and byIdleTimer for those that PostgreSQL does not let.
	byTimeout
	byIdleTimer
	byGivingUp
)

const (
	shortWhile = "'3s'"
	// If the interruption were forgotten, this would outlast the test.
	commitAndSleep = "DO $$BEGIN $row; COMMIT; PERFORM pg_sleep(3600); END$$"
)

var interruptions = []interruption{
	{name: "ctrl-c", client: withPsql, statements: []string{"$row"}, says: "INSERT 0 1"},
	{name: "ctrl-c-pooled", client: withPsql, pooled: true, statements: []string{"BEGIN", "$row", "COMMIT"}, says: "COMMIT"},
	{name: "pgx-cancel", client: withPgx, statements: []string{"$row"}, says: "INSERT 0 1"},
	{name: "pgx-cancel-pooled", client: withPgx, pooled: true, statements: []string{"$row"}, says: "INSERT 0 1"},
	{name: "pgx-deadline", client: withPgx, statements: []string{"$row"}, by: byGivingUp},
	{name: "pgx-deadline-pooled", client: withPgx, pooled: true, statements: []string{"$row"}, by: byGivingUp},
	{name: "disconnect", client: withPsql, statements: []string{"SET client_connection_check_interval = 100", "$row"}, by: byGivingUp},
	{name: "disconnect-pooled", client: withPsql, pooled: true, statements: []string{"$row"}, by: byGivingUp},
	{name: "cancel-backend", client: withPgx, statements: []string{"SET client_min_messages = error", "$row"}, by: byCancelBackend, says: "INSERT 0 1"},
	{name: "terminate", client: withPsql, statements: []string{"$row"}, by: byTerminateBackend},
	{name: "terminate-pooled", client: withPgx, pooled: true, statements: []string{"$row"}, by: byTerminateBackend},

	{name: "statement-timeout", client: withPgx, statements: []string{"SET statement_timeout = " + shortWhile, "$row"}, by: byIdleTimer, says: "INSERT 0 1"},
	{name: "transaction-timeout", client: withPsql, statements: []string{"SET transaction_timeout = " + shortWhile, "$row"}, by: byIdleTimer, says: "INSERT 0 1"},
	{name: "other-timeouts", client: withPsql, by: byIdleTimer, says: "COMMIT", statements: []string{
		"SET lock_timeout = " + shortWhile, "SET idle_session_timeout = " + shortWhile, "SET idle_in_transaction_session_timeout = " + shortWhile, "BEGIN", "$row", "COMMIT",
	}},

	{name: "procedure", client: withPgx, statements: []string{"CALL commit_and_sleep($gid)"}, says: "due to user request", fails: true},
	{name: "do", client: withPsql, statements: []string{commitAndSleep}, says: "due to user request", fails: true},
	{name: "do-timeout", client: withPsql, statements: []string{"SET statement_timeout = " + shortWhile, commitAndSleep}, by: byTimeout, says: "due to statement timeout", fails: true},

	{name: "prepare", client: withPsql, statements: []string{"BEGIN", "$row", "PREPARE TRANSACTION $gid"}, says: "PREPARE TRANSACTION", noRow: true},
	{name: "commit-prepared", client: withPsql, prepared: true, statements: []string{"COMMIT PREPARED $gid"}, says: "COMMIT PREPARED"},
	{name: "commit-prepared-timeout", client: withPgx, prepared: true, statements: []string{"SET statement_timeout = " + shortWhile, "COMMIT PREPARED $gid"}, by: byTimeout, says: "COMMIT PREPARED"},
	{name: "commit-prepared-terminate", client: withPgx, prepared: true, statements: []string{"COMMIT PREPARED $gid"}, by: byTerminateBackend},
	{name: "rollback-prepared", client: withPsql, prepared: true, statements: []string{"ROLLBACK PREPARED $gid"}, says: "ROLLBACK PREPARED", noRow: true},
}

func (i interruption) fill(statements ...string) (filled []string) {
	names := strings.NewReplacer("$row", "INSERT INTO waits VALUES ('"+i.name+"')", "$gid", "'"+i.name+"'")
	for _, statement := range statements {
		filled = append(filled, names.Replace(statement))
	}
	return filled
}

func (c lab) interrupt(t *testing.T, primary string, i interruption, client *committer) {
	t.Helper()
	pid := c.awaitCommitting(t, primary, i.name)
	switch i.by {
	case byCancelRequest:
		client.cancel()
	case byCancelBackend:
		c.SQL(t, primary, "SELECT pg_cancel_backend("+pid+")")
	case byTerminateBackend:
		c.SQL(t, primary, "SELECT pg_terminate_backend("+pid+")")
	case byTimeout:
	case byIdleTimer:
		c.awaitAnswer(t, primary, "SELECT now() - query_start > 2 * interval "+shortWhile+" FROM pg_stat_activity WHERE pid = "+pid, "t")
		return
	case byGivingUp:
		client.giveUp()
		return
	}
	c.awaitInterrupted(t, primary, pid)
}

// All cases share one absence of the standby.
func (c lab) nothingEndsTheWait(t *testing.T) {
	c.inApp(t, "CREATE TABLE waits (name text)",
		"CREATE PROCEDURE commit_and_sleep(name text) LANGUAGE plpgsql AS $$BEGIN INSERT INTO waits VALUES (name); COMMIT; PERFORM pg_sleep(3600); END$$")
	before := c.WaitHealthy(t)
	primary, direct := before.Primary, c.NodeURI(t, before.Primary)
	for _, i := range interruptions {
		if i.prepared {
			said, err := withPsql(t, direct, i.fill("BEGIN", "$row", "PREPARE TRANSACTION $gid")...).awaitEnd(t)
			require.NoError(t, err, said)
		}
	}

	release := c.holdCommits(t, before)
	clients := map[string]*committer{}
	for _, i := range interruptions {
		uri := direct
		if i.pooled {
			uri = c.URI(t, "app", "read_write")
		}
		clients[i.name] = i.client(t, uri+"&application_name="+i.name, i.fill(i.statements...)...)
	}
	for _, i := range interruptions {
		step(t, "%s", i.name)
		c.interrupt(t, primary, i, clients[i.name])
	}

	step(t, "no client has a success, and no row shows")
	for _, i := range interruptions {
		if client := clients[i.name]; i.says == "" {
			said, err := client.awaitEnd(t)
			assert.Error(t, err, "%s: %s", i.name, said)
		} else if client.hasEnded() {
			t.Errorf("%s was answered without a standby: %s %v", i.name, client.said, client.err)
		}
	}
	assert.Equal(t, "0", query(t, direct, "SELECT count(*)::text FROM waits"))
	c.awaitAnswer(t, primary, "SELECT count(*) FROM pg_stat_activity WHERE usename = 'app' AND wait_event LIKE 'SyncRep%'", fmt.Sprint(len(interruptions)))

	step(t, "the standby returns, and each commit ends as if nothing had happened")
	release()
	var rows []string
	for _, i := range interruptions {
		if !i.noRow {
			rows = append(rows, i.name)
		}
		if i.says != "" {
			// After Ctrl-C, psql's exit status is 1 whatever the server has answered.
			said := fmt.Sprint(clients[i.name].awaitEnd(t))
			assert.Equal(t, i.fails, strings.Contains(said, "ERROR"), "%s: %s", i.name, said)
			assert.Contains(t, said, i.says, i.name)
			assert.NotContains(t, said, "WARNING", i.name)
		}
	}
	c.awaitAnswer(t, primary, "SELECT count(*) FROM pg_stat_activity WHERE usename = 'app' AND wait_event LIKE 'SyncRep%'", "0")
	assert.ElementsMatch(t, rows, strings.Fields(c.inApp(t, "SELECT name FROM waits")))
	assert.Equal(t, "prepare", c.inApp(t, "SELECT gid FROM pg_prepared_xacts"))
	c.inApp(t, "ROLLBACK PREPARED 'prepare'")
}

// waitingInsert leaves psql with a commit that waits for the standby.
func (c lab) waitingInsert(t *testing.T, primary, table string) (psql *committer, pid string) {
	t.Helper()
	psql = withPsql(t, c.NodeURI(t, primary)+"&tcp_user_timeout=5000&keepalives_idle=2&keepalives_interval=1&application_name="+table, "INSERT INTO "+table+" DEFAULT VALUES")
	return psql, c.awaitCommitting(t, primary, table)
}

// keepTemporaryTable opens a session that has to commit once more when it ends.
func (c lab) keepTemporaryTable(t *testing.T, primary string) {
	t.Helper()
	withPsql(t, c.NodeURI(t, primary)+"&application_name=temporary", "CREATE TEMPORARY TABLE kept ()", "SELECT pg_sleep(3600)")
	c.awaitAnswer(t, primary, "SELECT wait_event FROM pg_stat_activity WHERE application_name = 'temporary'", "PgSleep")
}

func requireNoSuccess(t *testing.T, psql *committer) {
	t.Helper()
	said, err := psql.awaitEnd(t)
	require.Error(t, err, said)
	require.NotContains(t, said, "INSERT 0 1")
}

func (c lab) aCancelledCommitIsNotLostInAFailover(t *testing.T) {
	c.inApp(t, "CREATE TABLE cancelled ()")
	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		rows.AlsoDemanding(t)
		release := c.holdCommits(t, before)
		cancels := rows.Cancels()
		psql, pid := c.waitingInsert(t, before.Primary, "cancelled")
		psql.cancel()
		c.awaitInterrupted(t, before.Primary, pid)
		cluster.Eventually(t, "the ledger has cancelled commits", func() error { return moreThan(rows.Cancels(), cancels+2) })

		powerOn := c.powerOff(t, before.Primary)
		release()
		c.awaitSuccessor(t, before.Primary)
		powerOn()
		requireNoSuccess(t, psql)
	})
	assert.Equal(t, "0", c.inApp(t, "SELECT count(*) FROM cancelled"), "the standby had the commit, so the test shows nothing")
}

func (c lab) aFastShutdownEndsTheWait(t *testing.T) {
	c.inApp(t, "CREATE TABLE stopped ()")
	before := c.WaitHealthy(t)
	primary := before.Primary
	c.keepTemporaryTable(t, primary)
	release := c.holdCommits(t, before)
	psql, _ := c.waitingInsert(t, primary, "stopped")
	reader := withPsql(t, c.NodeURI(t, primary)+"&application_name=reader",
		"DO $$BEGIN WHILE NOT EXISTS (SELECT FROM stopped) LOOP END LOOP; RAISE NOTICE 'the row shows'; END$$")
	c.awaitAnswer(t, primary, "SELECT state FROM pg_stat_activity WHERE application_name = 'reader'", "active")

	c.Run(t, primary, "sudo systemctl stop pgkeel pgkeel-postgresql")
	start := undo(t, func() { c.Run(t, primary, "sudo systemctl start pgkeel") })
	assert.Regexp(t, `cluster state: +shut down\n`, c.Run(t, primary, "sudo /usr/lib/pgkeel/postgresql/bin/pg_controldata "+dataDirectory))
	requireNoSuccess(t, psql)
	said, _ := reader.awaitEnd(t)
	assert.Contains(t, said, "terminating connection due to administrator command")
	assert.NotContains(t, said, "NOTICE")
	release()
	start()
	c.WaitHealthy(t)
}

func (c lab) aCutOffPrimaryShutsOutAWaitingClient(t *testing.T) {
	c.inApp(t, "CREATE TABLE shut_out ()")
	before := c.WaitHealthy(t)
	primary := before.Primary
	c.keepTemporaryTable(t, primary)
	witnessOn, standbyOn := c.powerOff(t, "witness"), c.powerOff(t, before.Sync...)
	psql, pid := c.waitingInsert(t, primary, "shut_out")

	step(t, "the agent ends the session, and its row stays unseen")
	requireNoSuccess(t, psql)
	c.awaitInterrupted(t, primary, pid)
	assert.Equal(t, "0", c.SQL(t, primary, "\\connect app\nSELECT count(*) FROM shut_out"))

	step(t, "with the witness, the primary goes on alone: the process that is left does not hold that up")
	witnessOn()
	c.awaitAnswer(t, primary, "SELECT count(*) FROM shut_out", "1")
	c.awaitAnswer(t, primary, "SELECT count(*) FROM pg_stat_activity WHERE pid = "+pid, "0")
	standbyOn()
	c.WaitHealthy(t)
}

// The ledger's own tests use a server of their own making. This shows that its SQL finds the same on PostgreSQL.
func (c lab) theLedgerSeesRowsGo(t *testing.T) {
	rows := ledger.Start(t, c.URI(t, "app", "read_write")).AlsoDemanding(t)
	rows.AwaitWrites(t)
	rows.RequireIntact(t)
	for _, table := range strings.Fields(c.inApp(t, "SELECT tablename FROM pg_tables WHERE tablename LIKE 'ledger%'")) {
		c.inApp(t, "DELETE FROM "+table+" WHERE number % 2 = 0 AND number > 1e6")
	}
	findings := rows.Audit(t)
	assert.NotEmpty(t, findings.Lost)
	assert.NotEmpty(t, findings.Torn)
	assert.NotEmpty(t, findings.Vanished)
}
