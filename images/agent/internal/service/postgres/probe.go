package postgres

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
)

// CommitProbe is the smallest transaction that waits for the disk. It changes no table, and logical
// decoding of another database never sees it.
const CommitProbe = `SELECT pg_logical_emit_message(true, 'pgkeel', '')`

// unhurried outlasts any stall that matters. A probe that gave up sooner would leave sessions behind on a hung server.
const unhurried = time.Hour

// Prober has the node's server do a client's work. Each method may block for as long as the server does.
type Prober struct {
	config              spec.Config
	local               session.Target
	commit, acknowledge *session.Session
}

// NewProber connects at its first use.
func NewProber(c spec.Config) *Prober {
	local := session.Local(c, session.Database)
	return &Prober{config: c, local: local, commit: local.Keep(unhurried), acknowledge: local.Keep(unhurried)}
}

// LogIn reports whether the server takes a new session, or refuses it as only a working one does.
func (p *Prober) LogIn(ctx context.Context) bool {
	const tooManyConnections, startingOrStopping = "53300", "57P03"
	err := p.local.Once(ctx, func(context.Context, *pgx.Conn) error { return nil })
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	return err == nil || refused && slices.Contains([]string{tooManyConnections, startingOrStopping}, refusal.Code)
}

// Commit reports whether the disk takes a commit. An error from the server counts: the next primary would give the same.
func (p *Prober) Commit(ctx context.Context) bool {
	err := p.commit.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, CommitProbe)
		return err
	})
	return err == nil || errors.As(err, new(*pgconn.PgError))
}

// Acknowledge reports whether a commit gets through that waits for the standby as the clients' do.
func (p *Prober) Acknowledge(ctx context.Context) bool {
	level := "on"
	if strings.EqualFold(p.config.Settings["synchronous_commit"], "remote_apply") {
		level = "remote_apply"
	}
	return p.acknowledge.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, CommitProbe+`, set_config('synchronous_commit', $1, true)`, level)
		return err
	}) == nil
}
