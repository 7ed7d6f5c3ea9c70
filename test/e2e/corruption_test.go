package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

const (
	dataDirectory = "/var/lib/pgkeel/data/"
	allParts      = `SELECT count(*) || ' ' || sum(hashtext(id || note)) FROM parts`
)

// table is one whose pages a test damages.
type table struct{ file, rows string }

func (c lab) makeParts(t *testing.T) table {
	t.Helper()
	c.inApp(t, `DROP TABLE IF EXISTS parts;
		CREATE TABLE parts WITH (fillfactor = 50, autovacuum_enabled = off) AS SELECT id, md5(id::text) AS note FROM generate_series(1, 2000) id;
		VACUUM FREEZE parts`)
	c.writeOut(t)
	return table{c.inApp(t, "SELECT pg_relation_filepath('parts')"), c.inApp(t, allParts)}
}

// writeOut leaves no data node with a page to write, which would undo the damage.
func (c lab) writeOut(t *testing.T) {
	t.Helper()
	status := c.WaitHealthy(t)
	c.SQL(t, status.Primary, "CHECKPOINT; SET synchronous_commit = remote_apply; SELECT pg_logical_emit_message(true, 'test', '')")
	c.SQL(t, status.Sync[0], "CHECKPOINT")
}

// flipABit does so in the last row of a page.
func (c lab) flipABit(t *testing.T, node, file string, block int) {
	t.Helper()
	c.RunWithInput(t, node, "sudo python3", fmt.Sprintf(`
with open(%q, "r+b") as file:
    file.seek(%d)
    byte = file.read(1)[0]
    file.seek(-1, 1)
    file.write(bytes([byte ^ 1]))
`, dataDirectory+file, block*8192+8180))
}

func (c lab) checksumOf(t *testing.T, node, path string) string {
	t.Helper()
	return c.Run(t, node, "sudo sh -c 'cat "+path+"' | sha256sum")
}

func (c lab) keeps(t *testing.T, node, file, checksum string) {
	t.Helper()
	assert.Equal(t, checksum, c.checksumOf(t, node, "/var/lib/pgkeel/damaged/*/"+file), "the damaged file is not kept")
	c.Run(t, node, "sudo rm -r /var/lib/pgkeel/damaged")
}

func (c lab) verifyRaisesNoFalseAlarm(t *testing.T) {
	uri := c.URI(t, "app", "read_write")
	output, err := c.Pgbench(uri, "--initialize --quiet --scale=1")
	require.NoError(t, err, output)
	primary, load := c.WaitHealthy(t).Primary, make(chan error, 1)
	go func() {
		_, err := c.Pgbench(uri, "--client=4 --time=10")
		load <- err
	}()
	// Checkpoints keep the servers writing the very pages that are being read.
	c.Run(t, primary, `sudo systemd-run --unit=checkpoints --collect --uid=postgres sh -c 'while psql -qc CHECKPOINT; do sleep 0.1; done'`)
	defer c.Run(t, primary, "sudo systemctl stop checkpoints")
	for ended := false; !ended; ended = len(load) > 0 {
		assert.Regexp(t, `No damage in \d+ pages on pg1, pg2, witness`, c.Run(t, "pg2", "sudo pgkeel verify"))
	}
	require.NoError(t, <-load)
}

func (c lab) damageIsRepaired(t *testing.T) {
	parts := c.makeParts(t)
	c.unnoticed(t, func(before cluster.Status) {
		step(t, "the primary and the standby each have a page that only the other has clean")
		damaged := map[string]string{}
		blocks := map[string]int{before.Primary: 3, before.Sync[0]: 5}
		for node, block := range blocks {
			c.flipABit(t, node, parts.file, block)
			damaged[node] = c.checksumOf(t, node, dataDirectory+parts.file)
		}
		found := c.refused(t, "witness", "sudo pgkeel verify", "")
		for node, block := range blocks {
			assert.Contains(t, found, fmt.Sprintf("%s: database app, table public.parts, block %d (file %s) fails its checksum", node, block, parts.file))
		}
		c.WaitFor(t, "an alert stands", func(s cluster.Status) bool { return alerts(s, "verify_failed") })

		step(t, "the standby is repaired and takes over, and then the old primary is repaired")
		assert.Contains(t, c.Run(t, "witness", "sudo pgkeel repair 2>&1"), "No damage in")
		after := c.WaitFor(t, "no alert stands", func(s cluster.Status) bool { return s.Healthy && len(s.Alerts) == 0 })
		assert.Equal(t, before.Sync[0], after.Primary)
		for node, checksum := range damaged {
			assert.Equal(t, parts.rows, c.SQL(t, node, "\\connect app\n"+allParts))
			c.keeps(t, node, parts.file, checksum)
		}
	})
}

func (c lab) repairRefusesWithoutACleanCopy(t *testing.T) {
	parts, before := c.makeParts(t), c.WaitHealthy(t)
	damaged := map[string]string{}
	for _, node := range c.dataNodes() {
		c.flipABit(t, node, parts.file, 2)
		damaged[node] = c.checksumOf(t, node, dataDirectory+parts.file)
	}
	assert.Regexp(t, `(?s)nothing was changed.*no clean copy was found of database app, table public.parts, block 2.*from the backup`,
		c.refused(t, "witness", "sudo pgkeel repair", ""))
	for node, checksum := range damaged {
		assert.Equal(t, checksum, c.checksumOf(t, node, dataDirectory+parts.file))
	}
	assert.Equal(t, before.Epoch, c.WaitHealthy(t).Epoch)
	c.inApp(t, "DROP TABLE parts")
	c.writeOut(t)
	c.Run(t, "witness", "sudo pgkeel verify")
}

func (c lab) aStandbyDiesOfDamage(t *testing.T) {
	parts, before := c.makeParts(t), c.WaitHealthy(t)
	standby := before.Sync[0]
	c.WaitFor(t, "no earlier alert stands", func(s cluster.Status) bool { return !alerts(s, "verify_failed") })
	const change = "SET synchronous_commit = %s; UPDATE parts SET note = note || '+' WHERE ctid = (SELECT min(ctid) FROM parts WHERE ctid > '(1,0)')"

	step(t, "a page's first change brings all of it; its second finds it damaged on the standby's disk")
	c.SQL(t, before.Primary, "\\connect app\nCREATE EXTENSION IF NOT EXISTS pg_buffercache")
	c.inApp(t, fmt.Sprintf(change, "remote_apply"))
	c.SQL(t, standby, "\\connect app\nSELECT pg_buffercache_evict(bufferid) FROM pg_buffercache WHERE relfilenode = pg_relation_filenode('parts')")
	c.flipABit(t, standby, parts.file, 1)
	damaged := c.checksumOf(t, standby, dataDirectory+parts.file)
	c.inApp(t, fmt.Sprintf(change, "on"))

	status := c.WaitFor(t, "an alert stands", func(s cluster.Status) bool { return alerts(s, "verify_failed") })
	assert.Contains(t, status.Jobs["verify"].Summary, standby+" died in recovery, because database app, table public.parts, block 1")
	rows := c.inApp(t, fmt.Sprintf(change, "remote_apply"), allParts)
	assert.Contains(t, c.Run(t, "witness", "sudo pgkeel repair"), "No damage in")
	assert.Equal(t, rows, c.SQL(t, standby, "\\connect app\n"+allParts))
	c.keeps(t, standby, parts.file, damaged)
}

func (c lab) nodesThatCannotServeAreRebuilt(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
		standby := before.Sync[0]
		step(t, "the standby takes no login after a restart, and the witness has a damaged catalog")
		roles := c.SQL(t, standby, "SELECT pg_relation_filepath('pg_authid')")
		descriptions := c.SQL(t, "witness", "SELECT pg_relation_filepath('pg_description')")
		c.SQL(t, before.Primary, "VACUUM FREEZE pg_authid")
		c.writeOut(t)
		c.flipABit(t, standby, roles, 0)
		c.flipABit(t, "witness", descriptions, 0)
		damaged := c.checksumOf(t, standby, dataDirectory+roles)
		c.kill(t, standby, "pgkeel-postgresql")
		c.awaitProblem(t, standby+": waiting for PostgreSQL to answer")

		output := c.Run(t, before.Primary, "sudo pgkeel repair 2>&1")
		for _, words := range []string{standby + ": the shared catalog, table pg_authid, block 0", "cloning the primary", "starting from an empty database"} {
			assert.Contains(t, output, words)
		}
		assert.True(t, strings.HasPrefix(output[strings.LastIndex(output, "\n")+1:], "No damage in"), output)
		c.keeps(t, standby, roles, damaged)
	})
}
