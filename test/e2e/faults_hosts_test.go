package e2e

import (
	"slices"
	"testing"
	"time"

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
		c.switchOver(t)
	})
}

func (c lab) seeded() bool {
	_, err := c.SSH("witness", "sudo journalctl --boot --unit pgkeel --grep 'seeding the record'", "")
	return err == nil
}

func (c lab) theWitnessRepmgrdIsRevived(t *testing.T) {
	standby := c.WaitHealthy(t).Sync[0]
	step(t, "repmgrd stops copying the metadata, and the witness's copy is wrong")
	// The status is watched from the node, since the agent may repair this between two logins.
	stopped := c.RunWithInput(t, "witness", "sudo bash -e", `
		until pid=$(`+mainPID+`pgkeel-repmgrd); ps -o state= -p $pid | grep -q `+suspended+`; do
			systemctl kill --signal STOP pgkeel-repmgrd; sleep 0.05
		done
		echo $pid
		sudo -iu postgres psql -Xq -d repmgr -c "UPDATE repmgr.nodes SET active = false WHERE node_name = '`+standby+`'" </dev/null
		until pgkeel status | grep -q 'witness is updating repmgr'; do sleep 0.2; done`)
	// The other nodes hear of the problem a heartbeat later, and call the cluster healthy until then.
	cluster.Eventually(t, "the witness itself finds the cluster healthy", func() error {
		_, err := c.SSH("witness", "pgkeel status", "")
		return err
	})
	c.WaitHealthy(t)
	assert.NotContains(t, c.awaitRunning(t, "witness", "pgkeel-repmgrd"), stopped)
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
	daemons := []string{"pgkeel", "pgkeel-repmgrd", "pgkeel-pgbouncer@read_write", "pgkeel-pgbouncer@read_only", "pgkeel-keepalived"}
	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		for _, node := range c.Nodes() {
			c.kill(t, node, daemons...)
		}
		for _, node := range c.Nodes() {
			c.awaitRunning(t, node, daemons...)
		}
		rows.AwaitWrites(t)
		assert.Equal(t, before.Epoch, c.WaitHealthy(t).Epoch)

		step(t, "each agent is killed as it announces the fence, the promotion and the rewind")
		kills := []func(){c.killAgentAt(t, before.Primary, "rewind", "rewind: this node")}
		atPromotion := map[string]func(){}
		for _, standby := range before.Sync {
			kills = append(kills, c.killAgentAt(t, standby, "fence", "fencing this node"))
			atPromotion[standby] = c.killAgentAt(t, standby, "promotion", "the record names this node as primary$")
		}
		c.kill(t, before.Primary, "pgkeel-postgresql")
		successor := c.awaitSuccessor(t, before.Primary).Primary
		for _, awaitKill := range append(kills, atPromotion[successor]) {
			awaitKill()
		}
		c.WaitHealthy(t)
		for _, node := range c.Nodes() {
			c.awaitRunning(t, node, daemons...)
		}
	})
}

func (c lab) aShortCutCausesNoFailover(t *testing.T) {
	c.underWrites(t, func(_ cluster.Status, rows *ledger.Ledger) { c.requireACutIsRiddenOut(t, rows) })
}

func (c lab) requireACutIsRiddenOut(t *testing.T, rows *ledger.Ledger) {
	t.Helper()
	before := c.WaitHealthy(t)
	c.cutBriefly(t, before.Primary, time.Second)
	for range 8 { // longer than the detection time
		rows.AwaitWrites(t)
	}
	assert.Equal(t, before.Epoch, c.WaitHealthy(t).Epoch)
}
