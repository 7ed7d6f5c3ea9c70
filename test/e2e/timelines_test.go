package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

// TestRestoresAcrossTimelines builds one history, and then restores two moments of it.
func TestRestoresAcrossTimelines(t *testing.T) {
	c := lab{cluster.Start(t, cluster.Options{Vars: patient(nil)})}
	c.awaitJob(t, "backup")
	early := c.moment(t, createOrders)
	stanza := c.stanzas(t)[0]

	t.Run("a stray is not archived, and does no harm where it was", c.aStrayLeavesTheBackupsWhole)

	step(t, "after the last backup come another stray, a tablespace, and the moment to restore")
	c.archiveAStray(t, 1)
	c.finishSegments(t, c.WaitHealthy(t).Primary, 2)
	c.createTablespace(t, "late")
	late := c.moment(t, "ALTER TABLE orders SET TABLESPACE late")
	c.Run(t, "witness", "sudo pgkeel backup --wal")

	t.Run("a time after a stray is restored", func(t *testing.T) { c.restoreInPlace(t, stanza, late) })
	t.Run("a time long before a switchover is restored", func(t *testing.T) {
		c.restoreInPlace(t, stanza, early)
		forks := c.SQL(t, c.WaitHealthy(t).Primary, `
			SELECT array_agg(fork[1]::pg_lsn ORDER BY line) > array_agg(fork[1]::pg_lsn ORDER BY fork[1]::pg_lsn)
			FROM regexp_matches(pg_read_file('pg_wal/' || left(pg_walfile_name(pg_current_wal_lsn()), 8) || '.history'), '\t(\w+/\w+)\t', 'g')
				WITH ORDINALITY AS history (fork, line)`)
		assert.Equal(t, "t", forks, "the forks rise after all")
	})
}

// pastMoment is a time, and the orders as they were then.
type pastMoment struct{ time, orders string }

// moment runs the statement and adds orders, before the moment and after it.
func (c lab) moment(t *testing.T, statement string) pastMoment {
	t.Helper()
	orders := c.inApp(t, statement, addOrders, allOrders)
	// A backup's end is known to the second only.
	time.Sleep(time.Second)
	now := strings.Trim(c.inApp(t, `SELECT to_json(clock_timestamp())`), `"`)
	c.inApp(t, addOrders)
	return pastMoment{now, orders}
}

func (c lab) restoreInPlace(t *testing.T, stanza string, then pastMoment) {
	t.Helper()
	c.Destroy(t)
	c.Apply(t, cluster.Vars{"restore_from": cluster.Vars{"name": c.Var("name"), "stanza": stanza, "time": then.time}})
	c.WaitHealthy(t)
	assert.Equal(t, then.orders, query(t, c.URI(t, "app", "read_write"), allOrders))
}

func (c lab) stanzas(t *testing.T) []string {
	t.Helper()
	return strings.Fields(c.Run(t, "witness", "sudo -iu postgres pgbackrest repo-ls backup"))
}

// archiveAStray promotes a standby by hand, and shows that none of its timeline is archived. It then archives
// that itself, as earlier releases did, and returns the names of its segments.
func (c lab) archiveAStray(t *testing.T, segments int) []string {
	t.Helper()
	stray := c.WaitHealthy(t).Sync[0]
	// Without its agent, the stray wins every race.
	c.Run(t, stray, "sudo systemctl stop pgkeel")
	startAgent := undo(t, func() { c.Run(t, stray, "sudo systemctl start pgkeel") })
	require.Equal(t, "t", c.SQL(t, stray, "SELECT pg_promote()"))
	timeline := c.SQL(t, stray, "SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)")
	c.finishSegments(t, stray, segments)
	cluster.Eventually(t, "the stray's archive command has refused", func() error {
		_, err := c.SSH(stray, "sudo grep 'does not name this node as primary' /var/lib/pgkeel/archive.json", "")
		return err
	})
	require.Empty(t, c.Run(t, "witness", "sudo find "+repository+" -name '"+timeline+"*'"))

	waiting := strings.Fields(c.SQL(t, stray, "SELECT replace(name, '.ready', '') FROM pg_ls_archive_statusdir() WHERE name LIKE '"+timeline+"%.ready' ORDER BY name COLLATE \"C\""))
	require.Greater(t, len(waiting), segments)
	require.Equal(t, timeline+".history", waiting[0])
	c.RunWithInput(t, stray, "sudo -iu postgres sh -e", fmt.Sprintf(
		"for file in %s; do pgbackrest --stanza=%s archive-push %spg_wal/$file </dev/null; done", strings.Join(waiting, " "), c.stanzas(t)[0], dataDirectory))

	startAgent()
	c.WaitFor(t, stray+" follows again", func(s cluster.Status) bool { return s.Healthy && c.SQL(t, stray, "SELECT pg_is_in_recovery()") == "t" })
	return waiting[1:]
}

func (c lab) aStrayLeavesTheBackupsWhole(t *testing.T) {
	primary := c.WaitHealthy(t).Primary
	c.finishSegments(t, primary, 14)
	strays := c.archiveAStray(t, 16)

	step(t, "a later backup restores")
	c.inApp(t, addOrders)
	c.Run(t, "witness", "sudo pgkeel backup")
	assert.Contains(t, c.Run(t, "witness", "sudo pgkeel drill"), "passed pg_amcheck")

	step(t, "a real promotion takes the stray's number, and the names of its segments")
	c.switchOver(t)
	require.Contains(t, strays, c.inApp(t, addOrders, "RESET ROLE; SELECT pg_walfile_name(pg_current_wal_lsn())"))
	c.Run(t, "witness", "sudo pgkeel backup --wal")
	assert.Contains(t, strays, c.SQL(t, c.Status(t).Primary, "SELECT last_archived_wal FROM pg_stat_archiver"))
	assert.Empty(t, c.Run(t, "witness", "sudo find "+repository+" -name '"+strays[len(strays)-1]+"-*'"))
	assert.Contains(t, c.Run(t, "witness", "sudo pgkeel drill"), "passed pg_amcheck")
}
