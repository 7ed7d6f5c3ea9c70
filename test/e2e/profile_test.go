package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

// On a busy machine these profiles also fail over unasked, so promotions are counted only once the agents are patient.
func (c lab) theQuickProfilesFailOver(t *testing.T) {
	c.underWrites(t, func(_ cluster.Status, rows *ledger.Ledger) {
		for _, profile := range []struct{ name, advertisement string }{{"fast", "0.25"}, {"instant", "0.11"}} {
			c.Apply(t, cluster.Vars{"failover": cluster.Vars{"profile": profile.name}})
			c.awaitAdvertisement(t, profile.advertisement)
			for attempt := 1; !c.failsOverAndRejoins(t, rows); attempt++ {
				require.Less(t, attempt, 3, "each time, the primary had just dropped its standby")
			}
			c.awaitAdvertisement(t, profile.advertisement) // also on the node that has booted
		}
		c.falseAlarmsEndTheFailovers(t, rows)
		c.Apply(t, cluster.Vars{"failover": nil})
	})
}

// awaitAdvertisement reads a timer that each agent takes from the profile.
func (c lab) awaitAdvertisement(t *testing.T, seconds string) {
	t.Helper()
	for _, node := range c.Nodes() {
		cluster.Eventually(t, node+" has the profile's timers", func() error {
			_, err := c.SSH(node, "sudo grep -F 'advert_int "+seconds+"' /run/pgkeel-keepalived/keepalived.conf", "")
			return err
		})
	}
}

func (c lab) falseAlarmsEndTheFailovers(t *testing.T, rows *ledger.Ledger) {
	t.Helper()
	step(t, "short cuts go on until the witness is as patient as on the default profile")
	const patientNow = "witness: Nodes keep falling silent for a moment, so the detection time is 2.7s"
	for cuts := 0; !strings.Contains(strings.Join(c.fromWitness().WaitHealthy(t).Warnings, "\n"), patientNow); cuts++ {
		require.Less(t, cuts, 10, "the cuts teach nothing")
		c.cutBriefly(t, c.WaitHealthy(t).Primary, 2100*time.Millisecond)
	}
	c.requireACutIsRiddenOut(t, rows)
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
