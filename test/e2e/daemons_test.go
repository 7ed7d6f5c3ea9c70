package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

// hold keeps a process of PostgreSQL's from running. It takes a cgroup, since the agent undoes a SIGSTOP.
func (c lab) hold(t *testing.T, node, pid string) (release func()) {
	t.Helper()
	const held = "/sys/fs/cgroup/held"
	c.RunWithInput(t, node, "sudo sh -e", fmt.Sprintf(`mkdir -p %s; cd %[1]s; echo %s >cgroup.procs; echo 1 >cgroup.freeze
		timeout 60 sh -c 'until grep -q "frozen 1" cgroup.events; do sleep 0.02; done'`, held, pid))
	return undo(t, func() {
		c.RunWithInput(t, node, "sudo sh -e", `echo `+pid+` >/sys/fs/cgroup/system.slice/pgkeel-postgresql.service/cgroup.procs; rmdir `+held)
	})
}

func (c lab) awaitReplaced(t *testing.T, node string, units, old []string) {
	t.Helper()
	cluster.Eventually(t, fmt.Sprint(units, " run anew on ", node), func() error {
		pids, err := c.running(node, units...)
		if i := slices.IndexFunc(pids, func(pid string) bool { return slices.Contains(old, pid) }); i >= 0 {
			return fmt.Errorf("%s is still process %s", units[i], pids[i])
		}
		return err
	})
}

// daemonsAreRevived has its faults overlap, since each takes a while to be cured.
func (c lab) daemonsAreRevived(t *testing.T) {
	before := c.WaitHealthy(t)
	primary, frozen, stopped := before.Primary, before.Sync[0], before.Sync[1]
	revived := func(subject, node, state string) {
		t.Helper()
		c.awaitAlert(t, "daemon_down", fmt.Sprintf("^%s.* on %s was %s, and the agent has revived it", regexp.QuoteMeta(subject), node, state))
	}

	step(t, "the witness's agent is frozen")
	agent := c.awaitRunning(t, "witness", "pgkeel")
	c.Run(t, "witness", "sudo kill -STOP "+agent[0])
	c.awaitState(t, "witness", agent[0], suspended)

	step(t, "so are all other daemons on %s", frozen)
	c.Run(t, frozen, "sudo systemctl start pgkeel-exporter@postgres")
	units := []string{"pgkeel-pgbouncer@read_write", "pgkeel-pgbouncer@read_only", "pgkeel-pgpool", "pgkeel-keepalived", "pgkeel-repmgrd", "pgkeel-exporter@postgres"}
	pids := c.awaitRunning(t, frozen, units...)
	c.Run(t, frozen, "sudo kill -STOP "+strings.Join(pids, " "))

	step(t, "and PostgreSQL's own processes on %s and %s", primary, stopped)
	children := map[string][]string{}
	for node, kinds := range map[string]string{primary: "'checkpointer', 'walwriter', 'archiver'", stopped: "'startup', 'walreceiver'"} {
		children[node] = strings.Fields(c.SQL(t, node, fmt.Sprintf(`SELECT pid FROM pg_stat_activity
			WHERE backend_type IN (%s) OR backend_type = 'walsender' AND application_name = '%s'`, kinds, stopped)))
	}
	require.Equal(t, []int{4, 2}, []int{len(children[primary]), len(children[stopped])})
	for node, pids := range children {
		c.Run(t, node, "sudo kill -STOP "+strings.Join(pids, " "))
		c.awaitState(t, node, pids[0], suspended)
	}
	c.awaitProblem(t, "pgkeel-repmgrd.service on "+frozen+" is frozen")
	c.awaitReplaced(t, frozen, units, pids)
	for _, unit := range units {
		revived(unit, frozen, "frozen")
	}
	for node, pids := range children {
		for _, pid := range pids {
			revived("Process "+pid+" (postgres", node, "frozen")
		}
		assert.NotContains(t, c.Run(t, node, "ps -o state= -C postgres"), suspended)
	}

	step(t, "on %s they are stopped, and on %s systemd freezes one", stopped, primary)
	units = units[:5]
	pids = c.awaitRunning(t, stopped, units...)
	c.Run(t, stopped, "sudo systemctl stop pgkeel-exporter@node.socket "+strings.Join(units, " "))
	c.Run(t, primary, "sudo systemctl freeze pgkeel-pgbouncer@read_only")
	c.awaitReplaced(t, stopped, units, pids)
	for _, unit := range []string{"pgkeel-keepalived", "pgkeel-repmgrd", "pgkeel-exporter@node.socket"} {
		revived(unit, stopped, "stopped")
	}
	c.Run(t, stopped, "systemctl is-active pgkeel-exporter@node.socket")
	revived("pgkeel-pgbouncer@read_only", primary, "frozen")
	assert.Equal(t, "running", c.Run(t, primary, "systemctl show --value --property FreezerState pgkeel-pgbouncer@read_only"))

	c.awaitReplaced(t, "witness", []string{"pgkeel"}, agent)
	assert.Equal(t, before.Epoch, c.WaitHealthy(t).Epoch)
	for _, endpoint := range []string{"read_write", "read_only", "balanced"} {
		assert.Equal(t, "1", query(t, c.URI(t, "app", endpoint), "SELECT '1'"), endpoint)
	}
}
