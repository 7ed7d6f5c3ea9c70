package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
)

func valueOn[T any](ctx context.Context, c spec.Config, node, query string, args ...any) (value T, err error) {
	err = session.Node(c, node).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, query, args...).Scan(&value)
	})
	return value, err
}

// Tablespaces returns the locations of those that users have made on that node.
func Tablespaces(ctx context.Context, c spec.Config, node string) ([]string, error) {
	return valueOn[[]string](ctx, c, node, `SELECT array_agg(path ORDER BY oid) FROM pg_tablespace, pg_tablespace_location(oid) path WHERE path LIKE '/%'`)
}

// Size returns the bytes that a clone of that node begins with.
func Size(ctx context.Context, c spec.Config, node string) (int64, error) {
	return valueOn[int64](ctx, c, node, `SELECT sum(pg_tablespace_size(oid))::bigint FROM pg_tablespace`)
}

// ReadHistory returns a timeline's history file from that node.
func ReadHistory(ctx context.Context, c spec.Config, node, name string) (string, error) {
	return valueOn[string](ctx, c, node, `SELECT pg_read_file('pg_wal/' || $1)`, name)
}
