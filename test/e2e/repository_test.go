package e2e

import (
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

func (c lab) theBackupDiskGrows(t *testing.T) {
	const size = "df --block-size=1G --output=size " + repository + " | tail -n 1 | tr -d ' '"
	require.Equal(t, "4", c.Run(t, "witness", size))
	c.Apply(t, cluster.Vars{"backup": cluster.Vars{"disk_gb": 6}})
	assert.Equal(t, "6", c.Run(t, "witness", size))
}

func (c lab) aHungRepositoryIsToldOf(t *testing.T) {
	primary := c.WaitHealthy(t).Primary
	thaw := c.hang(t, "witness", repository)
	c.finishSegments(t, primary, 1)
	assert.Regexp(t, `did not take \w+ within 1m`, strings.Join(c.awaitProblem(t, "cannot archive its WAL").Problems, " "))

	thaw()
	c.WaitHealthy(t)
	c.Run(t, "witness", "sudo pgkeel backup --wal")
}

// The old backup cannot reach past the WAL that was not kept.
func (c lab) backupsGoOffAndOn(t *testing.T) {
	c.Apply(t, cluster.Vars{"backup": cluster.Vars{"disk_gb": 6, "enabled": false}})
	c.awaitNoBackup(t)
	before := cluster.Job{Started: time.Now()}
	assert.Equal(t, "off", c.inApp(t, addOrders, "SHOW archive_mode"))
	c.finishSegments(t, c.WaitHealthy(t).Primary, 2)

	c.Apply(t, cluster.Vars{"backup": cluster.Vars{"disk_gb": 6}})
	c.awaitBackupAfter(t, before)
	assert.Contains(t, c.Run(t, "witness", "sudo pgkeel drill"), "passed pg_amcheck")
}

// Until its first checkpoint, a new primary's control file names the old timeline.
func (c lab) aBackupFollowsAPromotionAtOnce(t *testing.T) {
	before := c.WaitHealthy(t)
	successor := before.Sync[0]
	checkpointer := c.SQL(t, successor, "SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'")
	resume := c.hold(t, successor, checkpointer)
	// The command would wait for a commit, which needs the checkpointer too.
	c.Run(t, "witness", "sudo systemd-run --collect pgkeel switchover")
	c.awaitSuccessor(t, before.Primary)

	c.Run(t, "witness", "sudo systemctl start pgkeel-job@backup")
	cluster.Eventually(t, "the backup waits for a checkpoint", func() error {
		const waiting = "SELECT query FROM pg_stat_activity WHERE application_name LIKE 'pgBackRest%' AND wait_event LIKE 'Checkpoint%'"
		if c.SQL(t, successor, waiting) == "" {
			return errors.New("it does not")
		}
		return nil
	})
	require.Equal(t, "t", c.SQL(t, successor, `SELECT timeline_id < ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int FROM pg_control_checkpoint()`))
	resume()

	first := c.WaitFor(t, "the backup has ended", func(s cluster.Status) bool {
		return s.Jobs["backup"].Started.After(before.Jobs["backup"].Started)
	}).Jobs["backup"]
	assert.False(t, first.Failed, first.Summary)
	c.WaitHealthy(t)
}

func (c lab) aNewPassphraseBeginsANewStanza(t *testing.T) {
	const stanzas = "sudo -iu postgres pgbackrest repo-ls backup"
	before, old := c.WaitHealthy(t).Jobs["backup"], c.Run(t, "witness", stanzas)
	c.Apply(t, cluster.Vars{"backup": cluster.Vars{"disk_gb": 6, "passphrase": passphrase}})
	assert.Contains(t, c.awaitBackupAfter(t, before).Summary, "The full backup")
	want := c.inApp(t, addOrders, allOrders)
	c.Run(t, "witness", "sudo pgkeel backup --wal")

	step(t, "a restore does not guess that the stanza which it cannot read is the wrong one")
	from := cluster.Vars{"name": c.Var("name"), "passphrase": passphrase}
	restored := lab{cluster.Prepare(t, cluster.Options{Vars: patient(nil)})}
	require.Error(t, restored.TryApply(t, cluster.Vars{"restore_from": from}))
	assert.Contains(t, restored.ApplyOutput, "holds several histories, so name one as stanza")
	assert.Contains(t, restored.ApplyOutput, old)

	current := except(strings.Fields(c.Run(t, "witness", stanzas)), old)
	require.Len(t, current, 1)
	from["stanza"] = current[0]
	restored.Apply(t, cluster.Vars{"restore_from": from})
	assert.Equal(t, want, query(t, restored.URI(t, "app", "read_write"), allOrders))

	step(t, "the manual's commands remove the old one")
	recipe := regexp.MustCompile("(?s)```sh\n(pgbackrest repo-ls.*?)```").FindStringSubmatch(fileInTree(t, "docs/backups.md"))
	require.NotNil(t, recipe)
	c.RunWithInput(t, "witness", "sudo -iu postgres sh -e", strings.ReplaceAll(recipe[1], "STANZA", old))
	assert.Equal(t, current[0], c.Run(t, "witness", stanzas))
}

func (c lab) awaitBackupAfter(t *testing.T, earlier cluster.Job) cluster.Job {
	t.Helper()
	return c.WaitFor(t, "a new backup is whole", func(s cluster.Status) bool {
		return s.Healthy && s.Jobs["backup"].Started.After(earlier.Started) && !s.Jobs["backup"].Failed
	}).Jobs["backup"]
}
