package e2e

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

func TestAMinorVersionComesWithARoll(t *testing.T) {
	older, newer := cluster.PostgreSQLRepository(t, cluster.Older18), cluster.PostgreSQLRepository(t, cluster.Newer18)
	tree := cluster.InTemporaryFolder(t)
	tree.BuildFrom(t, older)
	c := lab{cluster.Start(t, cluster.Options{Vars: cluster.Vars{"image": tree.Image()}})}
	c.runsPostgreSQL(t, cluster.Older18)

	step(t, "an update that finds nothing new leaves the image alone")
	assert.Contains(t, tree.BuildFrom(t, older, "UPDATE=1"), "is up to date")
	c.RequireEmptyPlan(t)

	step(t, "a new minor version is published, which only an update takes")
	assert.Contains(t, tree.BuildFrom(t, newer), "is up to date")
	assert.Contains(t, tree.BuildFrom(t, newer, "UPDATE=1"), fmt.Sprintf("\n  postgresql-18 %s -> %s\n", cluster.Older18, cluster.Newer18))
	c.Apply(t, nil)
	assert.Contains(t, c.ApplyOutput, "scripts/roll")

	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		step(t, "the primary loses power when only the standby has the new version")
		c.RollOneNode(t)
		old, standby := before.Primary, before.Sync[0]
		c.WaitFor(t, standby+" is synchronous again", func(s cluster.Status) bool { return s.Healthy && len(s.Sync) == 1 })
		powerOn := c.powerOff(t, old)
		require.Equal(t, standby, c.awaitSuccessor(t, old).Primary)
		rows.AwaitWrites(t)
		powerOn()
		c.WaitHealthy(t)
		require.Equal(t, cluster.Newer18, c.SQL(t, standby, "SHOW server_version"))
		require.Equal(t, cluster.Older18, c.SQL(t, old, "SHOW server_version"))

		step(t, "the roll goes on, and ends with a switchover from the older version")
		c.switchOver(t)
		assert.Contains(t, c.Roll(t), "every machine is up to date")
	})
	c.runsPostgreSQL(t, cluster.Newer18)
	c.RequireEmptyPlan(t)
	t.Run("the manual's query finds what is left to do", c.theManualFindsWhatIsLeftToDo)
}

// A minor version seldom changes an extension or a collation, so these are made to look as if one had.
func (c lab) theManualFindsWhatIsLeftToDo(t *testing.T) {
	due := regexp.MustCompile("(?s)```sql\n(.*?)```").FindStringSubmatch(fileInTree(t, "docs/updates.md"))[1]
	primary := c.WaitHealthy(t).Primary
	asPostgres := func(sql string) string { return c.SQL(t, primary, "\\connect app\n"+sql) }
	require.Empty(t, asPostgres(due))
	asPostgres(`CREATE EXTENSION hstore VERSION '1.7';
		CREATE COLLATION german (provider = icu, locale = 'de', version = '1');
		CREATE TABLE words (word text COLLATE german PRIMARY KEY);
		UPDATE pg_database SET datcollversion = '0' WHERE datname = 'app'`)
	statements := asPostgres(due)
	for _, want := range []string{"EXTENSION hstore", "DATABASE app", "CONCURRENTLY words_pkey", "COLLATION german"} {
		assert.Contains(t, statements, want)
	}
	asPostgres(statements)
	assert.Empty(t, asPostgres(due))
}
