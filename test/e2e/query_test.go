package e2e

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// query returns the one value of a query, on a connection of its own.
func query(t *testing.T, uri, sql string) string {
	t.Helper()
	config, err := pgx.ParseConfig(uri)
	require.NoError(t, err)
	value, err := tryQuery(t, config, sql)
	require.NoError(t, err)
	return value
}

func tryQuery(t *testing.T, config *pgx.ConnConfig, sql string) (string, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	var value string
	err = conn.QueryRow(ctx, sql, pgx.QueryExecModeSimpleProtocol).Scan(&value)
	return value, err
}

func fileInTree(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile("../../" + path)
	require.NoError(t, err)
	return string(content)
}
