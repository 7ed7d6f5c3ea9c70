package cluster

import (
	"fmt"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// AwaitImports waits until every imported database is in that state.
func (c *Cluster) AwaitImports(t *testing.T, state string) Status {
	t.Helper()
	return c.WaitFor(t, "the imports are "+state, func(s Status) bool {
		return len(s.Imports) > 0 && !slices.ContainsFunc(s.Imports, func(i Import) bool { return i.State != state })
	})
}

// AwaitCleanCheck waits until nothing is in the way of a cutover with those flags.
func (c *Cluster) AwaitCleanCheck(t *testing.T, flags string) {
	t.Helper()
	Eventually(t, "nothing is in the way of a cutover", func() error {
		said, err := c.SSH("witness", "sudo pgkeel cutover --check "+flags+" 2>&1", "")
		if err != nil {
			return fmt.Errorf("%w: %s", err, said)
		}
		return nil
	})
}

// AwaitSameRows waits until every table of the user's has the same rows in two databases. It is for a time when nobody writes.
func AwaitSameRows(t *testing.T, uri, other string) {
	t.Helper()
	Eventually(t, "every table has the same rows on both sides", func() error {
		if here, there := digests(t, uri), digests(t, other); !slices.Equal(here, there) {
			return fmt.Errorf("they have\n%q\nand\n%q", here, there)
		}
		return nil
	})
}

func digests(t *testing.T, uri string) (lines []string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), uri)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	// Versions differ in how many digits they print by default.
	_, err = conn.Exec(t.Context(), "SET extra_float_digits = 0; SET TIME ZONE 0")
	require.NoError(t, err)
	rows, _ := conn.Query(t.Context(), `SELECT format('%I.%I', schemaname, tablename) FROM pg_tables
		WHERE schemaname !~ '^(pg_|pgkeel_import|information_schema)'`) // CollectRows returns the error
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(t, err)
	require.NotEmpty(t, tables)
	for _, table := range slices.Sorted(slices.Values(tables)) {
		var digest string
		require.NoError(t, conn.QueryRow(t.Context(),
			`SELECT concat(count(*), ' rows, ', sum(('x' || left(md5(t::text), 15))::bit(60)::bigint)) FROM ONLY `+table+` t`).Scan(&digest))
		lines = append(lines, table+": "+digest)
	}
	return lines
}
