package postgres

import (
	"context"
	"os"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/paths"
)

// startedFile is the configuration that the running server was started with.
const startedFile = paths.Run + "/postgresql.started"

// pendingRestart is what a reload has left for a restart.
type pendingRestart struct {
	settings    []string
	lowersLimit bool
}

// readPendingRestart counts only the settings whose text has changed since the start. PostgreSQL's own
// flag can stay up for a value that no restart would change, and the node would restart for ever.
func readPendingRestart(ctx context.Context, conn *pgx.Conn, wanted conf.Settings) (b pendingRestart, err error) {
	started, _ := os.ReadFile(startedFile) // without it, every setting has changed
	rows, err := conn.Query(ctx, `SELECT name, setting FROM pg_settings WHERE pending_restart ORDER BY name`)
	if err != nil {
		return b, err
	}
	var name, running string
	_, err = pgx.ForEachRow(rows, []any{&name, &running}, func() error {
		if lineOf(string(started), name) == lineOf(wanted.String(), name) {
			return nil
		}
		b.settings = append(b.settings, name)
		if limit, err := strconv.Atoi(running); err == nil && limitLabels[name] != "" && below(wanted[name], limit) {
			b.lowersLimit = true
		}
		return nil
	})
	return b, err
}

func lineOf(config, name string) string {
	_, rest, _ := strings.Cut(config, "\n"+name+" = ")
	line, _, _ := strings.Cut(rest, "\n")
	return line
}
