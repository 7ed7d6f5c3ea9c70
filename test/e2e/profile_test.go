package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

// On a busy machine this profile also fails over unasked, so nothing here counts promotions.
func (c lab) theFastProfileFailsOver(t *testing.T) {
	c.underWrites(t, func(_ cluster.Status, rows *ledger.Ledger) {
		c.Apply(t, cluster.Vars{"failover": cluster.Vars{"profile": "fast"}})
		c.awaitFastProfile(t)

		for attempt := 1; !c.failsOverAndRejoins(t, rows); attempt++ {
			require.Less(t, attempt, 3, "each time, the primary had just dropped its standby")
		}
		c.awaitFastProfile(t)
		c.Apply(t, cluster.Vars{"failover": nil})
	})
}

// awaitFastProfile reads two timers that each agent derives from a detection time of 1.2 s.
func (c lab) awaitFastProfile(t *testing.T) {
	t.Helper()
	const timers = `sudo -iu postgres psql -XAtc 'SHOW wal_sender_timeout' && sudo grep -o 'advert_int.*' /run/pgkeel-keepalived/keepalived.conf`
	for _, node := range c.Nodes() {
		cluster.Eventually(t, node+" has the timers of the fast profile", func() error {
			got, err := c.SSH(node, timers, "")
			if err == nil && got != "5s\nadvert_int 0.30\n" {
				return fmt.Errorf("it has %q", got)
			}
			return err
		})
	}
}

// failsOverAndRejoins cuts the primary's power. It returns false if a stall had just left the primary
// with no synchronous standby, for then the cluster rightly waits.
func (c lab) failsOverAndRejoins(t *testing.T, rows *ledger.Ledger) bool {
	t.Helper()
	old := c.WaitHealthy(t).Primary
	powerOn := c.powerOff(t, old)
	after := c.WaitFor(t, "another node serves, or none may", func(s cluster.Status) bool {
		if s.Primary == old {
			return len(s.Sync) == 0
		}
		return s.Node(s.Primary).State == "serving"
	})
	if after.Primary == old {
		powerOn()
		return false
	}
	rows.AwaitWrites(t)

	step(t, "%s has taken over, and %s rejoins", after.Primary, old)
	powerOn()
	c.WaitFor(t, old+" has rejoined", func(s cluster.Status) bool {
		return s.Healthy && (slices.Contains(s.Sync, old) || s.Primary == old && s.Epoch > after.Epoch)
	})
	return true
}
