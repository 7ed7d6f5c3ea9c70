package e2e

import (
	"crypto/sha1" //nolint:gosec // pgBackRest's checksum
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

// ageBackups moves the times of the current stanza's backups into the past, since the nodes share the host's clock.
func (c lab) ageBackups(t *testing.T, stanza string, days int) {
	t.Helper()
	file := c.Run(t, "witness", "sudo sh -c 'ls "+repository+"/*/backup/"+stanza+"/backup.info'")
	stamp := regexp.MustCompile(`("backup-timestamp-\w+":)(\d+)`)
	info := stamp.ReplaceAllStringFunc(c.Run(t, "witness", "sudo cat "+file), func(field string) string {
		parts := stamp.FindStringSubmatch(field)
		seconds, err := strconv.Atoi(parts[2])
		require.NoError(t, err)
		return parts[1] + strconv.Itoa(seconds-days*24*3600)
	})

	// The checksum is the last section, and is that of the others as JSON.
	info = info[:strings.LastIndex(info, "[backrest]")]
	var sections []string
	for section := range strings.SplitSeq(strings.TrimSpace(info), "\n\n") {
		lines := strings.Split(section, "\n")
		for i, line := range lines {
			lines[i] = `"` + strings.Replace(line, "=", `":`, 1)
		}
		sections = append(sections, fmt.Sprintf(`"%s":{%s}`, strings.Trim(lines[0], `"[]`), strings.Join(lines[1:], ",")))
	}
	sum := sha1.Sum([]byte("{" + strings.Join(sections, ",") + "}")) //nolint:gosec // as above
	c.RunWithInput(t, "witness", "sudo tee "+file+" "+file+".copy", fmt.Sprintf("%s[backrest]\nbackrest-checksum=\"%x\"\n", info, sum))
}

func (c lab) oldStanzasExpire(t *testing.T) {
	c.WaitHealthy(t)
	own := c.stanzas(t)[0]
	const expired, lately, restoredFrom = "0000000a", "0000000b", "0000000c"
	c.RunWithInput(t, "witness", "sudo -iu postgres sh -e", fmt.Sprintf(`
		cd %s/*/backup/..
		for stanza in %s %s %s; do
			cp -r backup/%[5]s backup/$stanza
			cp -r archive/%[5]s archive/$stanza
			find backup/$stanza archive/$stanza -exec touch --no-dereference --date '15 days ago' {} +
		done
		touch --date '13 days ago' "$(find archive/%[3]s -name '*.zst' | head -n 1)"`, repository, expired, lately, restoredFrom, own))

	step(t, "none goes while the cluster's own backups are young")
	c.Run(t, "witness", "sudo pgkeel backup")
	assert.Len(t, c.stanzas(t), 4)

	step(t, "then only the one that neither retention nor restore_from needs")
	c.Apply(t, cluster.Vars{"restore_from": cluster.Vars{"name": c.Var("name"), "stanza": restoredFrom}})
	c.ageBackups(t, own, 15)
	assert.Contains(t, c.Run(t, "witness", "sudo pgkeel backup 2>&1"), "removing stanza "+expired)
	assert.ElementsMatch(t, []string{own, lately, restoredFrom}, c.stanzas(t))
	assert.Empty(t, c.Run(t, "witness", "sudo find "+repository+" -name "+expired))
	c.Run(t, "witness", "sudo find "+repository+" -name '0000000[bc]' -prune -exec rm -r {} +")
}

func (c lab) aLowerRetentionFreesAFullDisk(t *testing.T) {
	primary := c.WaitHealthy(t).Primary
	step(t, "an old full backup holds a large table that is gone")
	c.inApp(t, "CREATE TABLE bulk AS SELECT sha512(random()::text::bytea) FROM generate_series(1, 1000000)")
	bulky := regexp.MustCompile(`\d+-\d+F`).FindString(c.Run(t, "witness", "sudo pgkeel backup --full"))
	require.NotEmpty(t, bulky)
	c.inApp(t, "DROP TABLE bulk")
	c.Run(t, "witness", "sudo pgkeel backup --full")
	c.ageBackups(t, c.stanzas(t)[0], 3)

	step(t, "the disk fills to its last block")
	c.RunWithInput(t, "witness", "sudo -iu postgres sh -e", `
		cd `+repository+`/*/backup/..
		for size in 1024 1; do
			while fallocate --length ${size}M filler.$((count += 1)) 2>/dev/null; do :; done
		done
		! cat /dev/zero 2>/dev/null >filler.rest`)
	defer c.Run(t, "witness", "sudo find "+repository+" -name 'filler.*' -delete")
	c.finishSegments(t, primary, 1)
	failed := c.awaitProblem(t, "No space left")

	c.Apply(t, cluster.Vars{"backup": cluster.Vars{"retention_days": 2}})
	c.awaitBackupAfter(t, failed.Jobs["backup"])
	assert.NotContains(t, c.Run(t, "witness", "sudo pgkeel backup --list"), bulky)
	assert.Contains(t, c.Run(t, "witness", "sudo pgkeel drill"), "passed pg_amcheck")
}
