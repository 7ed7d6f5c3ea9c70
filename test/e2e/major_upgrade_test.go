package e2e

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

// blueGreen is two clusters, of which the newer imports the older. Every application stays at the older one's endpoint.
type blueGreen struct{ old, next lab }

func TestAMajorUpgrade(t *testing.T) {
	// A client that a pooler holds must not take that for an error.
	defer func(before time.Duration) { ledger.Deadline = before }(ledger.Deadline)
	ledger.Deadline = 30 * time.Second

	old := cluster.Start(t, cluster.Options{})
	next := old.StartSuccessor(t, cluster.WithPostgreSQL18(t))
	u := blueGreen{lab{old}, lab{next}}
	uri := old.URI(t, "app", "read_write")
	dial(t, uri).do(fileInTree(t, "test/e2e/testdata/shop.sql"))
	output, err := old.Pgbench(uri, "--initialize --quiet --scale=5")
	require.NoError(t, err, output)
	dial(t, uri).do("ALTER TABLE pgbench_history REPLICA IDENTITY FULL")
	rows := ledger.Start(t, uri)

	t.Run("a downgrade is refused", u.aDowngradeIsRefused)
	require.True(t, t.Run("the copy carries on after the source has failed over", u.theCopyOutlastsTheSourcesPrimary))
	rows.AlsoOnBothSides(t, map[string]string{"old": old.URI(t, "app", "direct"), "new": next.URI(t, "app", "direct")})
	require.True(t, t.Run("poolers that cannot forward stop it before the pause", u.aFailedRehearsalChangesNothing))

	for _, turn := range []struct{ flags, side string }{{"", "new"}, {"--back", "old"}, {"", "new"}} {
		require.True(t, t.Run("clients see no error on their way to the "+turn.side+" cluster", func(t *testing.T) { u.cutOverUnderLoad(t, rows, turn.flags) }))
		rows.AwaitWritesOn(t, turn.side)
	}
	t.Run("forwarding outlasts a failover of each cluster", func(t *testing.T) {
		for _, c := range []lab{u.old, u.next} {
			primary := c.WaitHealthy(t).Primary
			powerOn := c.powerOff(t, primary)
			c.awaitSuccessor(t, primary)
			powerOn()
			c.WaitHealthy(t)
			rows.AwaitWrites(t)
		}
	})
	rows.RequireIntact(t)
	assert.Equal(t, []string{"old", "new", "old", "new"}, rows.Turns())
	cluster.AwaitSameRows(t, old.URI(t, "app", "direct"), next.URI(t, "app", "direct"))

	t.Run("removing import_from leaves the forwarding, and no slot", func(t *testing.T) {
		staying := dial(t, uri)
		next.Apply(t, cluster.Vars{"import_from": nil})
		source := dial(t, old.URI(t, "app", "direct"))
		assert.Empty(t, source.do("SELECT slot_name FROM pg_replication_slots WHERE slot_type = 'logical' UNION ALL SELECT pubname FROM pg_publication"))
		refusesWrites(t, old.URI(t, "app", "direct"))
		source.isRefused("CREATE TABLE late ()", closedSide)
		staying.do("CREATE TABLE late ()")
		assert.Equal(t, "0", dial(t, next.URI(t, "app", "direct")).do("SELECT count(*) FROM pg_namespace WHERE nspname = 'pgkeel_import'"))
		assert.Empty(t, u.next.WaitHealthy(t).Alerts)
	})
}

func (u blueGreen) aDowngradeIsRefused(t *testing.T) {
	require.Error(t, u.old.TryApply(t, cluster.Vars{"import_from": u.next.AsSource(t, "app")}))
	assert.Contains(t, strings.Join(strings.Fields(u.old.ApplyOutput), " "), "the source has PostgreSQL 18 and this cluster 17")
	u.old.Apply(t, cluster.Vars{"import_from": nil})
}

func (u blueGreen) theCopyOutlastsTheSourcesPrimary(t *testing.T) {
	from := u.old.AsSource(t, "mover")
	pooler := maps.Clone(from)
	pooler["port"] = 6432
	require.Error(t, u.next.TryApply(t, cluster.Vars{"import_from": pooler}))
	assert.Contains(t, strings.Join(strings.Fields(u.next.ApplyOutput), " "), "the endpoint direct")

	// This holds the copy of one table until the source has lost its primary.
	brake := dial(t, u.old.URI(t, "app", "direct"))
	brake.do("BEGIN; INSERT INTO twins VALUES ('never', 0)")
	u.next.Apply(t, cluster.Vars{"import_from": from})
	u.next.AwaitImports(t, "copying")
	brake.do("ROLLBACK")
	u.next.WaitFor(t, "a table is copied", func(s cluster.Status) bool { return len(s.Imports) > 0 && s.Imports[0].TablesCopied > 0 })
	primary := u.old.WaitHealthy(t).Primary
	powerOn := u.old.powerOff(t, primary)
	assert.NotEqual(t, "following", u.next.Status(t).Imports[0].State, "the copy had ended before the fault")
	u.old.awaitSuccessor(t, primary)
	powerOn()

	changeShop(t, u.old.URI(t, "app", "read_write"))
	u.next.AwaitCleanCheck(t, "")

	step(t, "a finished copy goes on from the slot that the source's standby has")
	primary = u.old.WaitHealthy(t).Primary
	powerOn = u.old.powerOff(t, primary)
	u.old.awaitSuccessor(t, primary)
	changeShop(t, u.old.URI(t, "app", "direct"))
	powerOn()
	u.old.WaitHealthy(t)
	u.next.AwaitCleanCheck(t, "")
}

func (u blueGreen) aFailedRehearsalChangesNothing(t *testing.T) {
	allowed := u.next.Var("allowed_cidrs")
	u.next.Apply(t, cluster.Vars{"allowed_cidrs": []any{u.next.Var("network_cidr")}})
	assert.Contains(t, u.next.refused(t, "witness", "sudo pgkeel cutover", ""), "allowed_cidrs")
	changeShop(t, u.old.URI(t, "app", "read_write"))
	u.next.Apply(t, cluster.Vars{"allowed_cidrs": allowed})
}

func (u blueGreen) cutOverUnderLoad(t *testing.T, rows *ledger.Ledger, flags string) {
	u.next.AwaitCleanCheck(t, flags)
	uri := u.old.URI(t, "app", "read_write")
	const version = "SELECT system_identifier FROM pg_control_system()"
	writer, reader := dial(t, uri), dial(t, u.old.URI(t, "app", "read_only"))
	writer.do("SET statement_timeout = '77s'; SET search_path = public, \"Odd 'schema'\"")
	before, errorsBefore := writer.do(version), rows.Report().Unacknowledged()
	assert.Equal(t, before, reader.do(version))

	loaded := make(chan string, 1)
	go func() {
		output, _ := u.old.Pgbench(uri, "--no-vacuum --protocol=prepared --client=4 --rate=100 --time=600") // the output tells
		loaded <- output
	}()
	awaitLoad := func() {
		history := writer.do("SELECT count(*) FROM pgbench_history")
		cluster.Eventually(t, "pgbench writes", func() error {
			_, err := writer.try("SELECT 1 / ((count(*) - " + history + ") / 100) FROM pgbench_history")
			return err
		})
	}
	awaitLoad()
	assert.Contains(t, u.next.cutover(t, flags), "forward the clients")
	awaitLoad()

	u.old.Run(t, "witness", "sudo pkill --signal ALRM --exact pgbench") // as if its time were up
	output := <-loaded
	assert.Contains(t, output, "number of failed transactions: 0 ")
	assert.NotContains(t, output, "abort")
	assert.Equal(t, errorsBefore, rows.Report().Unacknowledged(), "%v", rows.Report().LastError)
	assert.NotEqual(t, before, writer.do(version))
	assert.Equal(t, writer.do(version), reader.do(version))
	assert.Equal(t, "77s|1", writer.do(`SELECT current_setting('statement_timeout'), count(*) FROM "a ""table"""`))
	assert.Equal(t, "0", dial(t, uri).do("SHOW statement_timeout"), "one client's setting has reached another")
	reader.isRefused("INSERT INTO twins VALUES ('read', 0)", "read-only")
	changeShop(t, uri)
}
