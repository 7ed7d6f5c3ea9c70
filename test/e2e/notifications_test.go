package e2e

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

func (c lab) theDBAIsTold(t *testing.T) {
	box := &inbox{host: netip.MustParsePrefix(c.Var("network_cidr").(string)).Addr().Next().String()}
	c.Apply(t, cluster.Vars{"notifications": cluster.Vars{
		"mail": cluster.Vars{
			"host": box.host, "port": smtpPort, "username": smtpUser, "password": awkwardPassword,
			"from": "Zoë's Orders <db@example.com>", "to": []string{"dba@example.com", `"On call, DB" <oncall@example.com>`},
		},
		"webhook":        cluster.Vars{"url": fmt.Sprintf("https://%s:%d%s", box.host, webhookPort, webhookPath)},
		"ca_certificate": box.certify(t),
	}})
	assert.NotContains(t, c.ApplyOutput, webhookPath)

	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		old := before.Primary
		step(t, "%s loses power while the mail server and the webhook are down", old)
		powerOn := c.powerOff(t, old)
		primary := c.awaitSuccessor(t, old).Primary
		rows.AwaitWrites(t)
		cluster.Eventually(t, "the status warns of the undelivered message", func() error {
			if status, _ := c.SSH(primary, "pgkeel status", ""); !strings.Contains(status, "wait for the webhook") || strings.Contains(status, webhookPath) {
				return errors.New(status)
			}
			return nil
		})

		step(t, "the message survives a restart of the agent, and arrives once they are up")
		c.kill(t, primary, "pgkeel")
		box.listen(t)
		box.await(t, "failover", primary+" has taken over from "+old)
		assert.Contains(t, box.all(), "What to do: Find out why "+old+" was lost")
		assert.Contains(t, box.all(), "to [dba@example.com oncall@example.com]")

		powerOn()
		box.await(t, "rejoin", old+" has rejoined")
		box.await(t, "sync_restored", old+" is a synchronous standby again")
		c.WaitHealthy(t)

		step(t, "so are the other events")
		c.Run(t, old, "sudo pgkeel switchover --to "+old)
		box.await(t, "switchover", old+" has taken over from "+primary)
		c.WaitHealthy(t)
		standbyOn := c.powerOff(t, primary)
		box.await(t, "sync_lost", primary+" is no longer a synchronous standby")
		c.Run(t, "witness", "sudo pgkeel pause")
		primaryOn := c.powerOff(t, old)
		box.await(t, "waiting", "The cluster is waiting for a human")
		primaryOn()
		standbyOn()
		c.Run(t, "witness", "sudo pgkeel resume")
		c.WaitHealthy(t)

		for _, node := range []string{old, "witness"} {
			cluster.Eventually(t, "repmgr on "+node+" shows the events", func() error {
				events := c.Run(t, node, "sudo -iu postgres repmgr cluster event --all")
				for _, name := range []string{"standby_promote", "node_rejoin", "standby_switchover", "pgkeel_sync_lost", "pgkeel_sync_restored", "pgkeel_waiting"} {
					if !strings.Contains(events, name) {
						return fmt.Errorf("no %s in\n%s", name, events)
					}
				}
				return nil
			})
		}
	})
	c.Apply(t, cluster.Vars{"notifications": nil})
}
