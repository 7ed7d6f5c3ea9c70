package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

// awaitTrue waits until an SQL expression holds on a node.
func (c lab) awaitTrue(t *testing.T, node, expression string) {
	t.Helper()
	cluster.Eventually(t, expression+" on "+node, func() error { return c.isTrue(node, expression) })
}

func (c lab) isTrue(node, expression string) error {
	answer, err := c.SSH(node, "sudo -iu postgres timeout 10 psql -XAtq -v ON_ERROR_STOP=1", "SELECT "+expression)
	if err == nil && answer != "t\n" {
		return fmt.Errorf("it is %q", answer)
	}
	return err
}

// The processes of PostgreSQL, as patterns of their command lines.
const (
	postmaster     = "^/usr/lib/pgkeel/postgresql/bin/postgres -D " + dataDisk + "/data"
	startupProcess = "^postgres: .*: startup"
	launcher       = "^postgres: .*: autovacuum launcher"
)

// suspend stops one process of a node's PostgreSQL with SIGSTOP. It may be gone by the time of the resume.
func (c lab) suspend(t *testing.T, node, process string) (pid string, resume func()) {
	t.Helper()
	pid, resume, err := c.trySuspend(t, node, process)
	require.NoError(t, err)
	return pid, resume
}

func (c lab) trySuspend(t *testing.T, node, process string) (pid string, resume func(), err error) {
	pid, err = c.SSH(node, "sudo bash -e", fmt.Sprintf(`pid=$(pgrep --oldest --full '%s')
		kill -STOP $pid
		until [[ $(ps -o state= -p $pid) == %s ]]; do kill -0 $pid; sleep 0.02; done
		printf %%s $pid`, process, suspended))
	if err != nil {
		return "", nil, err
	}
	return pid, undo(t, func() { _, _ = c.SSH(node, "sudo kill -CONT "+pid, "") }), nil
}

// refuseStops has systemd refuse to stop the node's PostgreSQL, so that the agent cannot restart it.
func (c lab) refuseStops(t *testing.T, node string) (allow func()) {
	t.Helper()
	const dropIn = "/run/systemd/system/pgkeel-postgresql.service.d/refuse.conf"
	c.Run(t, node, `printf '[Unit]\nRefuseManualStop=yes\n' | sudo install -D -m 644 /dev/stdin `+dropIn+" && sudo systemctl daemon-reload")
	return undo(t, func() { c.Run(t, node, "sudo rm "+dropIn+" && sudo systemctl daemon-reload") })
}

const replayLags = "pg_last_wal_replay_lsn() < pg_last_wal_receive_lsn()"

// stallReplay leaves a standby that receives and flushes WAL, and replays none. No SQL can end that.
func (c lab) stallReplay(t *testing.T, standby string) (resume func()) {
	t.Helper()
	_, resume = c.suspend(t, standby, startupProcess)
	c.awaitTrue(t, standby, replayLags)
	return resume
}

// promoteInSQL returns nil once the standby has begun a timeline that the record does not know.
func (c lab) promoteInSQL(standby string) error {
	_, err := c.SSH(standby, "sudo bash -e", `export SINCE=@$(date +%s.%6N)
		sudo -iu postgres psql -Xqc 'SELECT pg_promote(wait => false)' </dev/null
		timeout 20 sh -c 'until journalctl --since $SINCE --unit pgkeel-postgresql --grep "selected new timeline"; do sleep 0.1; done'`)
	return err
}
