package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

const closedSide = "takes no writes here"

// awaitImports waits until every imported database is in that state.
func (c lab) awaitImports(t *testing.T, state string) cluster.Status {
	t.Helper()
	return c.WaitFor(t, "the imports are "+state, func(s cluster.Status) bool {
		return len(s.Imports) > 0 && !slices.ContainsFunc(s.Imports, func(i cluster.Import) bool { return i.State != state })
	})
}

// cutover requires the command to succeed, on a node that has to hand it to the primary.
func (c lab) cutover(t *testing.T, flags string) string {
	t.Helper()
	said := c.Run(t, "witness", "sudo pgkeel cutover "+flags+" 2>&1")
	t.Log(said)
	return said
}

func (c lab) awaitCleanCheck(t *testing.T, flags string) {
	t.Helper()
	cluster.Eventually(t, "nothing is in the way of a cutover", func() error {
		said, err := c.SSH("witness", "sudo pgkeel cutover --check "+flags+" 2>&1", "")
		if err != nil {
			return fmt.Errorf("%w: %s", err, said)
		}
		return nil
	})
}

// digests selects a line for each of the user's tables, with its size and a digest of its rows.
const digests = `SET extra_float_digits = 0; SET TIME ZONE 0;
	SELECT name,
		regexp_replace(query_to_xml(format('SELECT count(*), md5(string_agg(md5(t::text), '''' ORDER BY md5(t::text) COLLATE "C")) FROM ONLY %s t', name), false, true, '')::text, '<[^>]*>|\s+', ' ', 'g')
	FROM (SELECT format('%I.%I', schemaname, tablename) FROM pg_tables WHERE schemaname !~ '^(pg_|pgkeel_import|information_schema)') user_table (name)
	ORDER BY name COLLATE "C"`

// awaitSameRows is for a time when nobody writes.
func awaitSameRows(t *testing.T, uri, other string) {
	t.Helper()
	a, b := dial(t, uri), dial(t, other)
	cluster.Eventually(t, "every table has the same rows on both sides", func() error {
		if here, there := a.do(digests), b.do(digests); here != there {
			return fmt.Errorf("they have\n%s\nand\n%s", here, there)
		}
		return nil
	})
	require.Contains(t, a.do(digests), "public.orders|")
}

// changeShop also proves that the side's sequences are past the other's, since the keys would collide.
func changeShop(t *testing.T, uri string) {
	t.Helper()
	dial(t, uri).do(fileInTree(t, "test/e2e/testdata/shop-changes.sql"))
}

func refusesWrites(t *testing.T, uri string) {
	t.Helper()
	for _, statement := range []string{
		"INSERT INTO twins VALUES ('late', 0)", "INSERT INTO events VALUES (999999, 'late')", "TRUNCATE secrets",
		"BEGIN READ WRITE; UPDATE early_events SET what = 'late'",
	} {
		dial(t, uri).isRefused(statement, closedSide)
	}
	assert.NotEqual(t, "0", dial(t, uri).do("SELECT count(*) FROM big_orders"), "it still serves reads")
}
