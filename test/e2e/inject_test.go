package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

// powerOff returns the function that powers the nodes on again, which also runs if the test fails.
func (c lab) powerOff(t *testing.T, nodes ...string) (powerOn func()) {
	t.Helper()
	for _, node := range nodes {
		c.Inject(t, cluster.PowerOff, node)
	}
	return undo(t, func() {
		for _, node := range nodes {
			c.Inject(t, cluster.PowerOn, node)
		}
	})
}

// wipe reboots a node with nothing on its data disk.
func (c lab) wipe(t *testing.T, node string) {
	t.Helper()
	c.Run(t, node, `sudo sh -c 'test -s `+dataDirectory+`PG_VERSION && systemctl stop pgkeel && systemctl kill --signal KILL pgkeel-postgresql &&
		systemctl stop pgkeel-postgresql && find /var/lib/pgkeel -mindepth 1 -delete && test ! -e `+dataDirectory+`'`)
	c.powerOff(t, node)()
}

// drop makes a node lose the packets that an nftables expression matches, on input or on output.
// An expression may match none: a test that sees no other effect of it calls awaitDropped.
func (c lab) drop(t *testing.T, node, hook, match string) (reconnect func()) {
	t.Helper()
	c.RunWithInput(t, node, "sudo nft -f -", fmt.Sprintf("table ip cut {\nchain %s {\ntype filter hook %[1]s priority filter\n%s counter drop\n}\n}\n", hook, match))
	return undo(t, func() {
		// A node that has lost power has lost the rule too.
		_, _ = c.SSH(node, "sudo nft delete table ip cut", "")
	})
}

// cutBriefly parts a node from the others, and returns when that is over. The kernel ends the cut, however slow this machine is.
func (c lab) cutBriefly(t *testing.T, node string, length time.Duration) {
	t.Helper()
	c.RunWithInput(t, node, "sudo nft -f -", fmt.Sprintf(`table ip cut {
		set peers { type ipv4_addr; timeout %dms; elements = %s }
		chain input { type filter hook input priority filter; ip saddr @peers counter drop; }
		chain output { type filter hook output priority filter; ip daddr @peers counter drop; }
	}
	`, length.Milliseconds(), c.addresses(except(c.Nodes(), node)...)))
	defer c.Run(t, node, "sudo nft delete table ip cut")
	time.Sleep(length)
	c.awaitDropped(t, node)
}

// hasDropped returns nil once the node's table cut has counted a packet.
func (c lab) hasDropped(node string) error {
	_, err := c.SSH(node, "sudo nft list table ip cut | grep 'counter packets [1-9]'", "")
	return err
}

func (c lab) awaitDropped(t *testing.T, node string) {
	t.Helper()
	cluster.Eventually(t, node+" has dropped a packet", func() error { return c.hasDropped(node) })
}

// addresses lists those of the nodes as an nftables set.
func (c lab) addresses(nodes ...string) string {
	var addresses []string
	for _, node := range nodes {
		addresses = append(addresses, c.Address(node))
	}
	return "{ " + strings.Join(addresses, ", ") + " }"
}

const filler = "/var/lib/pgkeel/filler"

// takeAllSpace grows the filler until the data disk is full. A checkpoint that removes WAL makes room again, so repeat it.
func (c lab) takeAllSpace(t *testing.T, node string) {
	t.Helper()
	c.RunWithInput(t, node, "sudo bash", "touch "+filler+"; fallocate --offset $(stat --format %s "+filler+
		") --length $(df --output=avail -B1 /var/lib/pgkeel | tail -1) "+filler+" || test -s "+filler)
}

// freezeDisk makes every write to one of a node's disks wait.
// Nothing can kill a process that waits so, which is why the node thaws the disk in time, whatever becomes of the test.
func (c lab) freezeDisk(t *testing.T, node, mountPoint string) (thaw func()) {
	t.Helper()
	c.Run(t, node, fmt.Sprintf(`sudo systemd-run --unit hang --collect \
		-p 'ExecStartPre=fsfreeze --freeze %s' -p 'ExecStopPost=fsfreeze --unfreeze %[1]s' sleep %.0f`, mountPoint, cluster.Patience.Seconds()))
	return undo(t, func() { _, _ = c.SSH(node, "sudo systemctl stop hang", "") })
}

// hang freezes a disk, and shows that with a write of its own.
func (c lab) hang(t *testing.T, node, mountPoint string) (thaw func()) {
	t.Helper()
	stop := c.freezeDisk(t, node, mountPoint)
	writer := c.Run(t, node, "sudo systemd-run --quiet --unit write --collect --service-type exec touch "+mountPoint+" && "+mainPID+"write")
	require.NotEqual(t, "0", writer, "a write to %s went through", mountPoint)
	c.awaitState(t, node, writer, uninterruptible)
	return func() {
		t.Helper()
		require.Equal(t, writer, c.Run(t, node, mainPID+"write"), "the write to %s ended before the thaw", mountPoint)
		stop()
	}
}

// The states of a process, as ps shows them.
const (
	uninterruptible = "D"
	suspended       = "T"
)

func (c lab) awaitState(t *testing.T, node, pid, want string) {
	t.Helper()
	cluster.Eventually(t, "process "+pid+" is in state "+want, func() error {
		if state := c.Run(t, node, "ps -o state= -p "+pid); state != want {
			return fmt.Errorf("it is in state %s", state)
		}
		return nil
	})
}

const mainPID = "systemctl show --value --property MainPID "

// running returns the main process of each unit, or an error if one has none.
func (c lab) running(node string, units ...string) ([]string, error) {
	output, err := c.SSH(node, mainPID+strings.Join(units, " "), "")
	pids := strings.Fields(output)
	for i, pid := range pids {
		if pid == "0" {
			return nil, fmt.Errorf("%s does not run", units[i])
		}
	}
	return pids, err
}

func (c lab) awaitRunning(t *testing.T, node string, units ...string) (pids []string) {
	t.Helper()
	cluster.Eventually(t, fmt.Sprint(units, " run on ", node), func() (err error) {
		pids, err = c.running(node, units...)
		return err
	})
	return pids
}

// kill ends all processes of those units at once, and returns when their main processes are gone.
func (c lab) kill(t *testing.T, node string, units ...string) {
	t.Helper()
	c.Run(t, node, killing(units, c.awaitRunning(t, node, units...)))
}

// killing is the command for that. systemctl alone also succeeds where there is nothing to kill.
func killing(units, pids []string) string {
	return fmt.Sprintf("sudo systemctl kill --signal KILL %s && timeout 60 sh -c 'while ps -p %s; do sleep 0.02; done'",
		strings.Join(units, " "), strings.Join(pids, ","))
}

// killAgentAt has the node kill its agent as soon as that logs the words. awaitKill returns once the process is gone.
func (c lab) killAgentAt(t *testing.T, node, moment, words string) (awaitKill func()) {
	t.Helper()
	unit := "kill-at-" + moment
	// With the cursor, no line is missed while journalctl starts. The agent may be restarting after an earlier kill.
	c.RunWithInput(t, node, "sudo bash -e", fmt.Sprintf(`
		export CURSOR=$(journalctl --lines 1 --show-cursor | sed -n 's/^-- cursor: //p') WORDS='%s'
		systemd-run --unit %s --collect --remain-after-exit --expand-environment no --setenv CURSOR --setenv WORDS bash -ec '
			grep --quiet "$WORDS" <(journalctl --follow --no-tail --cursor "$CURSOR" --unit pgkeel)
			until agent=$(%spgkeel); ((agent)); do sleep 0.02; done
			systemctl kill --signal KILL pgkeel
			while ps -p $agent; do sleep 0.02; done'`, words, unit, mainPID))
	t.Cleanup(func() { _, _ = c.SSH(node, "sudo systemctl stop "+unit, "") })
	return func() {
		t.Helper()
		cluster.Eventually(t, fmt.Sprintf("the agent of %s has logged %q, and was killed", node, words), func() error {
			if state := c.Run(t, node, "systemctl show --value --property SubState "+unit); state != "exited" {
				return fmt.Errorf("%s is %s", unit, state)
			}
			return nil
		})
	}
}

// losePackets drops that share of the packets between a node and those peers, in each direction.
func (c lab) losePackets(t *testing.T, node string, percent int, peers ...string) (reconnect func()) {
	t.Helper()
	c.drop(t, node, "input", "ip saddr "+c.addresses(peers...)+byChance(percent))
	return c.drop(t, node, "output", "ip daddr "+c.addresses(peers...)+byChance(percent))
}

// loseAnyPackets does that to all of a node's traffic, its clients' too, but for the test's own SSH.
func (c lab) loseAnyPackets(t *testing.T, node string, percent int) (reconnect func()) {
	t.Helper()
	client := c.Run(t, node, "echo ${SSH_CLIENT%% *}")
	c.drop(t, node, "input", "ip saddr "+client+" tcp dport != 22"+byChance(percent))
	c.drop(t, node, "output", "ip daddr "+client+" tcp sport != 22"+byChance(percent))
	return c.losePackets(t, node, percent, except(c.Nodes(), node)...)
}

func byChance(percent int) string { return fmt.Sprintf(" numgen random mod 100 < %d", percent) }
