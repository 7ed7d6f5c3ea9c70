package e2e

import (
	"context"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

// client is one application's connection, which lasts until the test ends.
type client struct {
	*pgconn.PgConn
	t *testing.T
}

func dial(t *testing.T, uri string) client {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), uri)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) }) // a fault may have closed it
	return client{conn, t}
}

// try returns the rows of the last statement that has any, as psql -At would print them.
func (c client) try(sql string) (string, error) {
	ctx, cancel := context.WithTimeout(c.t.Context(), cluster.Patience)
	defer cancel()
	results, err := c.Exec(ctx, sql).ReadAll()
	var lines []string
	for _, result := range results {
		if len(result.FieldDescriptions) > 0 {
			lines = nil
		}
		for _, row := range result.Rows {
			var values []string
			for _, value := range row {
				values = append(values, string(value))
			}
			lines = append(lines, strings.Join(values, "|"))
		}
	}
	return strings.Join(lines, "\n"), err
}

func (c client) do(sql string) string {
	c.t.Helper()
	answer, err := c.try(sql)
	require.NoError(c.t, err, sql)
	return answer
}

func (c client) isRefused(sql, words string) {
	c.t.Helper()
	_, err := c.try(sql)
	assert.ErrorContains(c.t, err, words, sql)
}
