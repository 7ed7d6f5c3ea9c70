package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

// upgrade is a three-node cluster on its way from a release to the working tree.
type upgrade struct {
	lab
	released, current cluster.Software
	// primary and standby are the data nodes, by the roles that they had under the release.
	primary, standby string
	// rows are written from before the backup until after the roll.
	rows *ledger.Ledger
	// oldBackups are the labels of those that the release took.
	oldBackups []string
}

func startRelease(t *testing.T, release cluster.Tree) *upgrade {
	t.Helper()
	u := &upgrade{released: release.Software(t), current: cluster.WorkingTree().Software(t)}
	require.NotEqual(t, u.released.Image, u.current.Image)
	if u.released.Agent == u.current.Agent {
		t.Log("this tree builds the same agent as the release, so only their images tell the nodes apart")
	}

	// With a schedule, a new agent might take a backup, and the restore would prefer that one.
	backup := cluster.Vars{"schedule": "", "passphrase": passphrase}
	u.Cluster = cluster.Prepare(t, cluster.Options{Vars: patient(cluster.Vars{"image": release.Image(), "backup": backup})})
	u.UseModulesOf(t, release)
	u.Apply(t, nil)
	status := u.WaitHealthy(t)
	u.primary, u.standby = status.Primary, status.Sync[0]
	u.requireUpgraded(t)
	u.rows = u.write(t)
	return u
}

func (u *upgrade) theReleaseTakesABackup(t *testing.T) {
	u.awaitJob(t, "backup")
	u.inApp(t, createOrders, addOrders)
	u.Run(t, "witness", "sudo pgkeel backup")
	u.oldBackups = u.backupLabels(t)
	require.Len(t, u.oldBackups, 2, "the first backup, and a differential one with the rows")
}

func (u *upgrade) newModulesReplaceNothing(t *testing.T) {
	boots := u.boots(t)
	u.UseModulesOf(t, cluster.WorkingTree())

	// This one holds nothing: its replacement is how a spec is delivered, and new modules may add to the spec.
	const delivery = "module.pgkeel.terraform_data.converged"
	changes := u.Plan(t).ResourceChangesMap
	for address, resource := range changes {
		actions := resource.Change.Actions
		assert.False(t, address != delivery && (actions.Replace() || actions.Delete()), "the plan has %v for %s", actions, address)
	}
	for _, node := range u.Nodes() {
		for _, part := range []string{"machine", "disk"} {
			address := fmt.Sprintf("module.pgkeel.terraform_data.%s[%q]", part, node)
			assert.True(t, changes[address] != nil && changes[address].Change.Before != nil, "the plan does not take over %s", address)
		}
	}
	if t.Failed() {
		return
	}

	step(t, "the old agents take the spec of the new modules")
	u.Apply(t, nil)
	assert.Equal(t, boots, u.boots(t))
	u.requireUpgraded(t)
}

func (u *upgrade) theRollBeginsWithTheStandby(t *testing.T) {
	before, data := u.WaitHealthy(t), u.dataIdentities(t)
	u.Apply(t, cluster.Vars{"image": cluster.WorkingTree().Image()})
	u.RollOneNode(t)

	u.requireUpgraded(t, u.standby)
	u.requirePrimary(t, u.primary, before.Epoch)
	assert.Equal(t, data, u.dataIdentities(t))
}

func (u *upgrade) anOldPrimaryFailsOver(t *testing.T) {
	before := u.WaitHealthy(t)
	powerOn := u.powerOff(t, u.primary)
	u.awaitSuccessor(t, u.primary)
	u.rows.AwaitWrites(t)

	step(t, "the old agent rejoins under the new one")
	powerOn()
	u.requirePrimary(t, u.standby, before.Epoch+1)
	u.requireUpgraded(t, u.standby)
}

func (u *upgrade) aNewPrimarySwitchesOver(t *testing.T) {
	before := u.WaitHealthy(t)
	u.Run(t, "witness", "sudo pgkeel switchover --to "+u.primary)
	u.requirePrimary(t, u.primary, before.Epoch+1)
	u.requireUpgraded(t, u.standby)
}

// The drain of the last node is a switchover from an old agent to a new one, with a new witness.
func (u *upgrade) theRollEnds(t *testing.T) {
	before, data := u.WaitHealthy(t), u.dataIdentities(t)
	u.Roll(t)

	u.requireUpgraded(t, u.Nodes()...)
	u.requirePrimary(t, u.standby, before.Epoch+1)
	assert.Equal(t, data, u.dataIdentities(t))
	u.RequireEmptyPlan(t)
}

func (u *upgrade) theOldBackupRestores(t *testing.T) {
	step(t, "some rows are in the backup, and the rest in the WAL that old and new agents have archived since")
	orders := u.inApp(t, addOrders, allOrders)
	require.Regexp(t, "^2000 ", orders)
	table := u.inApp(t, `SELECT tablename FROM pg_tables WHERE tablename LIKE 'ledger%'`)
	allRows := `SELECT count(*) || ' ' || md5(string_agg(number::text, ',' ORDER BY number)) FROM ` + table
	rows := u.inApp(t, allRows)
	u.Run(t, "witness", "sudo pgkeel backup --wal")
	require.Equal(t, u.oldBackups, u.backupLabels(t), "the restore must have only the release's backups to choose from")
	u.Destroy(t)

	step(t, "a new cluster of the working tree has them all")
	from := cluster.Vars{"name": u.Var("name"), "passphrase": passphrase}
	restored := cluster.Start(t, cluster.Options{Vars: patient(cluster.Vars{"restore_from": from})})
	uri := restored.URI(t, "app", "read_write")
	assert.Equal(t, orders, query(t, uri, allOrders))
	assert.Equal(t, rows, query(t, uri, allRows))
}

// requireUpgraded requires that those nodes run the working tree, and all others the release.
func (u *upgrade) requireUpgraded(t *testing.T, nodes ...string) {
	t.Helper()
	for _, node := range u.Nodes() {
		want := u.released
		if slices.Contains(nodes, node) {
			want = u.current
		}
		require.Equal(t, want, u.Software(t, node), "the software of %s, after an apply that printed:\n%s", node, u.ApplyOutput)
	}
}

// requirePrimary asks every node, since old and new agents have to agree.
func (u *upgrade) requirePrimary(t *testing.T, primary string, epoch int64) {
	t.Helper()
	for _, node := range u.Nodes() {
		var status cluster.Status
		cluster.Eventually(t, node+" sees a healthy cluster", func() error {
			// It exits with an error until then.
			output, err := u.SSH(node, "pgkeel status --json", "")
			if err != nil {
				return fmt.Errorf("%w%s", err, output)
			}
			return json.Unmarshal([]byte(output), &status)
		})
		require.Equal(t, []any{primary, epoch}, []any{status.Primary, status.Epoch}, "as %s sees it", node)
	}
}

// dataIdentities tells each node's disk by the id of its file system, and the data on it from a clone by a file's birth.
func (c lab) dataIdentities(t *testing.T) map[string]string {
	t.Helper()
	identities := map[string]string{}
	for _, node := range c.Nodes() {
		disk := c.Run(t, node, "stat --file-system --format %i /var/lib/pgkeel")
		born := c.Run(t, node, "sudo stat --format %W /var/lib/pgkeel/data/PG_VERSION")
		require.NotContains(t, []string{disk, born}, "0", "stat cannot tell on %s", node)
		identities[node] = fmt.Sprintf("disk %s, with data from %s", disk, born)
	}
	return identities
}

func (c lab) backupLabels(t *testing.T) (labels []string) {
	t.Helper()
	var stanzas []struct{ Backup []struct{ Label string } }
	require.NoError(t, json.Unmarshal([]byte(c.Run(t, "witness", "sudo -iu postgres pgbackrest info --output=json")), &stanzas))
	for _, stanza := range stanzas {
		for _, backup := range stanza.Backup {
			labels = append(labels, backup.Label)
		}
	}
	return labels
}
