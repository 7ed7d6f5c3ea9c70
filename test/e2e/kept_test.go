package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

func (c lab) aCopyIsKept(t *testing.T) {
	before := c.WaitHealthy(t)
	old, successor := before.Primary, before.Sync[0]
	c.SQL(t, old, "CREATE TABLE bulk AS SELECT repeat('x', 1000) FROM generate_series(1, 60000); CHECKPOINT")
	defer c.SQL(t, successor, "DROP TABLE bulk")

	step(t, "the primary takes a row alone, has no room for a second copy, and dies; the standby is promoted by force")
	successorOn := c.powerOff(t, successor)
	c.awaitProblem(t, "No standby is synchronous")
	c.SQL(t, old, "CHECKPOINT; INSERT INTO fast VALUES (-1)")
	free := c.fillDisk(t, old, 88)
	oldOn := c.powerOff(t, old)
	successorOn()
	c.awaitProblem(t, successor+": "+old+" is lost")
	c.Run(t, successor, "sudo pgkeel promote --force --yes")
	require.Equal(t, "0", c.SQL(t, successor, "SELECT count(*) FROM fast WHERE n < 0"))

	step(t, "the old primary keeps its copy, and waits for room")
	oldOn()
	c.awaitProblem(t, "too little free space for a clone of "+successor)
	const fingerprint = `sudo sh -c 'cd /var/lib/pgkeel/kept && tar -c --sort=name . | cksum'`
	evidence := c.Run(t, old, fingerprint)

	step(t, "the copy outlasts a clone that loses power halfway")
	awaitHeld := c.holdNextClone(t, old)
	free()
	awaitHeld()
	c.powerOff(t, old)()
	c.WaitFor(t, "the cluster is healthy, with an alert", func(s cluster.Status) bool { return s.Healthy && alerts(s, "copy_kept") })
	c.hasTables(t, old, "fast")

	step(t, "the runbook's steps bring the row back, and leave the copy as it is")
	name, why, _ := strings.Cut(c.Run(t, old, "sudo pgkeel kept"), " ")
	assert.Contains(t, why, "force")
	assert.NotContains(t, why, "\n", "there is one copy")
	read := "sudo pgkeel kept --database postgres --read " + name
	rows := c.RunWithInput(t, old, read, `\copy (SELECT * FROM fast WHERE n < 0) TO STDOUT CSV`)
	assert.Equal(t, "-1", rows)
	assert.Contains(t, c.RunWithInput(t, old, read, `\! pg_dump --data-only --table fast`), "\n-1\n")
	assert.Equal(t, "off,,f,on", c.RunWithInput(t, old, read, `\copy (SELECT current_setting('archive_mode'), nullif(current_setting('listen_addresses'), ''), `+
		`pg_is_in_recovery(), current_setting('transaction_read_only')) TO STDOUT CSV`))
	assert.Contains(t, c.refused(t, old, "sudo pgkeel kept --read ../data", ""), "keeps no copy named")
	assert.Equal(t, evidence, c.Run(t, old, fingerprint))
	assert.True(t, c.Status(t).Healthy)

	c.Run(t, old, "sudo rm -r /var/lib/pgkeel/kept/"+name)
	c.WaitFor(t, "the alert is gone", func(s cluster.Status) bool { return s.Healthy && !alerts(s, "copy_kept") })
	c.hasTables(t, old, "fast")
}
