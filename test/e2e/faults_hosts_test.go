package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

func (c lab) thePrimaryRestartsWithoutTheWitness(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		witnessOn := c.powerOff(t, "witness")
		c.awaitProblem(t, "witness does not answer")
		rows.AwaitWrites(t)
		c.powerOff(t, before.Primary)()
		rows.AwaitWrites(t)
		witnessOn()
		assert.Equal(t, before.Epoch, c.WaitHealthy(t).Epoch)
	})
}

func (c lab) theWitnessReturnsBlank(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
		c.wipe(t, "witness")
		c.WaitFor(t, "the witness is back", func(s cluster.Status) bool { return s.Healthy && c.seeded() })
		after := c.WaitHealthy(t)
		assert.Equal(t, []any{before.Epoch, before.Primary}, []any{after.Epoch, after.Primary})

		step(t, "the seeded record carries a change of role")
		c.Run(t, "witness", "sudo pgkeel switchover")
	})
}

func (c lab) seeded() bool {
	_, err := c.SSH("witness", "sudo journalctl --boot --unit pgkeel --grep 'seeding the record'", "")
	return err == nil
}

func (c lab) theWitnessRepmgrdIsRevived(t *testing.T) {
	standby := c.WaitHealthy(t).Sync[0]
	step(t, "repmgrd stops copying the metadata, and the witness's copy is wrong")
	// The status is watched from the node, since the agent may mend this between two logins.
	c.RunWithInput(t, "witness", "sudo bash -e", `
		systemctl kill --signal STOP pgkeel-repmgrd
		sudo -iu postgres psql -X -d repmgr -c "UPDATE repmgr.nodes SET active = false WHERE node_name = '`+standby+`'" </dev/null
		until pgkeel status | grep -q 'witness has yet to bring repmgr up to date'; do sleep 0.2; done`)
	// The other nodes hear of the problem a heartbeat later, and call the cluster healthy until then.
	cluster.Eventually(t, "the witness itself finds the cluster healthy", func() error {
		_, err := c.SSH("witness", "pgkeel status", "")
		return err
	})
	c.WaitHealthy(t)
	assert.Equal(t, "t", c.SQL(t, "witness", `\c repmgr`+"\nSELECT bool_and(active) FROM repmgr.nodes"))
}

func (c lab) allHostsLosePower(t *testing.T) {
	for _, primaryFirst := range []bool{true, false} {
		c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
			// The witness goes first, so that the time this takes cannot bring about a failover.
			order := slices.Concat([]string{"witness"}, before.Sync, []string{before.Primary})
			powerOn := map[string]func(){}
			for _, node := range order {
				powerOn[node] = c.powerOff(t, node)
			}
			if primaryFirst {
				slices.Reverse(order)
			}
			step(t, "they return in the order %v", order)
			for _, node := range order {
				powerOn[node]()
			}
			rows.AwaitWrites(t)
			if primaryFirst {
				assert.Equal(t, before.Primary, c.WaitHealthy(t).Primary)
			}
		})
	}
}

func (c lab) daemonsAreKilled(t *testing.T) {
	const kill = "sudo systemctl kill --signal KILL "
	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		for _, node := range c.Nodes() {
			c.Run(t, node, kill+"pgkeel pgkeel-repmgrd pgkeel-pgbouncer@read_write pgkeel-pgbouncer@read_only pgkeel-keepalived")
		}
		rows.AwaitWrites(t)
		assert.Equal(t, before.Epoch, c.WaitHealthy(t).Epoch)

		step(t, "each agent is killed as it announces the fence, the promotion and the rewind")
		killAt := func(node, words string) {
			c.Run(t, node, `sudo systemd-run --collect sh -c "timeout 120 journalctl --follow --lines 0 --unit pgkeel |
				{ grep --max-count 1 '`+words+`' && systemctl kill --signal KILL pgkeel; }"`)
		}
		for _, standby := range before.Sync {
			killAt(standby, "fencing this node")
		}
		killAt(before.Sync[0], "^.*: promote: the record")
		killAt(before.Primary, "rewind: this node")
		c.Run(t, before.Primary, kill+"pgkeel-postgresql")
		c.awaitSuccessor(t, before.Primary)
		c.WaitHealthy(t)
		for _, node := range c.Nodes() {
			cluster.Eventually(t, "repmgrd runs on "+node, func() error {
				_, err := c.SSH(node, "systemctl is-active pgkeel-repmgrd", "")
				return err
			})
		}
	})
}

func (c lab) aShortCutCausesNoFailover(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		// The kernel ends the cut, however slow this machine is.
		c.RunWithInput(t, before.Primary, "sudo nft -f -", `table ip cut {
			set peers { type ipv4_addr; timeout 1s; elements = `+c.addresses(except(c.Nodes(), before.Primary)...)+` }
			chain input { type filter hook input priority filter; ip saddr @peers drop; }
			chain output { type filter hook output priority filter; ip daddr @peers drop; }
		}
		`)
		t.Cleanup(func() { c.Run(t, before.Primary, "sudo nft delete table ip cut") })
		for range 8 { // longer than the detection time
			rows.AwaitWrites(t)
		}
		assert.Equal(t, before.Epoch, c.WaitHealthy(t).Epoch)
	})
}
