package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

const (
	createOrders = `CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, note text)`
	addOrders    = `INSERT INTO orders (note) SELECT md5(random()::text) FROM generate_series(1, 1000)`
	allOrders    = `SELECT count(*) || ' ' || md5(string_agg(id || note, ',' ORDER BY id)) FROM orders`
)

func (c lab) aBackupIsRestored(t *testing.T) {
	step(t, "some rows are in the backup, and the rest only in the WAL after it")
	c.inApp(t, createOrders, addOrders)
	c.awaitJob(t, "backup")
	assert.Contains(t, c.Run(t, "witness", "sudo pgkeel backup"), "The differential backup")
	want := c.inApp(t, addOrders, allOrders)
	require.Regexp(t, "^2000 ", want)
	c.Run(t, "witness", "sudo pgkeel backup --wal")

	step(t, "a new cluster has them all")
	restored := cluster.Start(t, cluster.Options{Vars: patient(cluster.Vars{"image": c.Var("image"), "restore_from": cluster.Vars{"name": c.Var("name")}})})
	assert.Equal(t, want, query(t, restored.URI(t, "app", "read_write"), allOrders))
}

func (c lab) aDroppedTableIsRestored(t *testing.T, restored lab) {
	c.inApp(t, createOrders, addOrders)

	step(t, "the primary dies with WAL that it could not archive, and with the repository's lock")
	old := c.WaitHealthy(t).Primary
	lock := "/run/pgkeel/pgbackrest/" + c.Run(t, "witness", "sudo sh -c 'ls "+repository+"/*/archive'") + "-archive-1.lock"
	c.Run(t, old, "sudo systemd-run --uid=postgres sh -c 'sleep 600 | ssh witness flock "+lock+" cat'")
	c.Run(t, "witness", "until sudo lslocks | grep -q '^flock '; do sleep 0.1; done")
	c.drop(t, old, "output", "ip daddr "+c.Address("witness")+" tcp dport 22")
	for range 2 {
		c.SQL(t, old, "\\connect app\n"+addOrders+"; SELECT pg_switch_wal()")
	}
	c.awaitDropped(t, old)
	require.Equal(t, "t", c.SQL(t, old, "SELECT count(*) >= 2 FROM pg_ls_archive_statusdir() WHERE name LIKE '%.ready'"), "the WAL was archived after all")
	powerOn := c.powerOff(t, old)
	c.awaitSuccessor(t, old)
	powerOn()

	step(t, "the new primary takes more rows, and then someone drops the table")
	want := c.inApp(t, addOrders, allOrders)
	require.Regexp(t, "^4000 ", want)
	time.Sleep(time.Second)
	dropped, err := time.Parse(`"`+time.RFC3339Nano+`"`, c.inApp(t, `SELECT to_json(clock_timestamp()); DROP TABLE orders`))
	require.NoError(t, err)
	c.Run(t, old, "sudo pgkeel backup --wal")

	step(t, "a wrong passphrase fails the apply, and says so")
	from := cluster.Vars{"name": c.Var("name"), "time": dropped.Add(-time.Second).Format(time.RFC3339Nano), "passphrase": "wrong"}
	require.Error(t, restored.TryApply(t, cluster.Vars{"restore_from": from}))
	assert.Contains(t, restored.ApplyOutput, "is the passphrase right?")

	step(t, "with the right one, the new cluster has the rows of the second before, and its own passwords")
	from["passphrase"] = passphrase
	restored.Apply(t, cluster.Vars{"restore_from": from})
	assert.Equal(t, want, query(t, restored.URI(t, "app", "read_write"), allOrders))
	assert.Equal(t, want, query(t, restored.URI(t, "app", "read_only"), allOrders))

	step(t, "it cannot write to the source, whose own backups go on")
	assert.Contains(t, restored.refused(t, "witness", "sudo touch /var/lib/pgkeel-source/mark", ""), "Read-only")
	assert.Contains(t, c.Run(t, "witness", "sudo pgkeel backup"), "of "+c.WaitHealthy(t).Primary)

	step(t, "another restore_from leaves the living cluster alone")
	const started = `SELECT pg_postmaster_start_time()::text`
	since := query(t, restored.URI(t, "app", "read_write"), started)
	restored.Apply(t, cluster.Vars{"restore_from": cluster.Vars{"name": "no-such-cluster"}})
	assert.Equal(t, since, query(t, restored.URI(t, "app", "read_write"), started))
	assert.Equal(t, want, query(t, restored.URI(t, "app", "read_write"), allOrders))
}

func (c lab) backupsOutliveADestroy(t *testing.T) {
	c.awaitJob(t, "backup")
	want := c.inApp(t, addOrders, allOrders)
	c.Destroy(t)

	step(t, "a new state of the same name restores them to the last commit, and backs up beside them")
	c.Apply(t, cluster.Vars{"restore_from": cluster.Vars{"name": c.Var("name")}, "backup": nil})
	assert.Regexp(t, "pg1: (restoring|replaying|.* is copied)", c.ApplyOutput)
	assert.Equal(t, want, query(t, c.URI(t, "app", "read_write"), allOrders))
	assert.Equal(t, "2", c.Run(t, "witness", "sudo sh -c 'ls -d "+repository+"/*/backup/*' | wc -l"))
}
