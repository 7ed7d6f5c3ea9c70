package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

// nodeWith returns a node that has the role.
func nodeWith(s cluster.Status, role string) string {
	return map[string]string{"primary": s.Primary, "standby": s.Sync[0], "witness": "witness"}[role]
}

// bootsWith reboots a node of each role in turn, with what the script has made of a file on its data disk.
func (c lab) bootsWith(t *testing.T, file, script string) {
	for _, role := range roles {
		t.Run(role, func(t *testing.T) {
			c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
				node := nodeWith(before, role)
				powerOn := c.powerOff(t, node)
				c.onDisk(t, node, "file="+file+"\ntest -s $file\n"+script)
				powerOn()
				cluster.Eventually(t, node+" itself finds the cluster healthy", func() error {
					_, err := c.SSH(node, "pgkeel status", "")
					return err
				})
				if role != "primary" {
					assert.Equal(t, before.Epoch, c.WaitHealthy(t).Epoch)
				}
			})
		})
	}
}

func (c lab) theAgentsStateIsLost(t *testing.T) {
	t.Run("empty", func(t *testing.T) { c.bootsWith(t, "state.json", "truncate --size 0 $file") })
	t.Run("garbage", func(t *testing.T) { c.bootsWith(t, "state.json", `printf '{"record": \0\377' >$file`) })
	t.Run("missing", func(t *testing.T) { c.bootsWith(t, "state.json", "rm $file") })
}

// The agent can read neither the server's files nor its process id.
func (c lab) thePrimarysDataDirectoryIsLocked(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
		c.Run(t, before.Primary, "sudo chmod 0 "+dataDirectory)
		c.fromWitness().awaitSuccessor(t, before.Primary)
	})
}

func (c lab) theControlFileIsDamaged(t *testing.T) {
	c.bootsWith(t, "data/global/pg_control", "printf XXXXXXXX | dd of=$file bs=1 seek=64 conv=notrunc status=none")
}
