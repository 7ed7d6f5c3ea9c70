package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

// committer is a client whose statements end in a commit that waits.
type committer struct {
	// cancel sends a cancel request, and giveUp drops the connection, each in that client's own way.
	cancel, giveUp func()

	done chan struct{}
	// said and err are set once done is closed.
	said string
	err  error
}

func (c *committer) hasEnded() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

func (c *committer) awaitEnd(t *testing.T) (string, error) {
	t.Helper()
	select {
	case <-c.done:
	case <-time.After(cluster.Patience):
		t.Fatal("the client is still waiting")
	}
	return c.said, c.err
}

func withPsql(t *testing.T, uri string, statements ...string) *committer {
	t.Helper()
	arguments := []string{"--no-psqlrc", "--set=ON_ERROR_STOP=1", uri}
	for _, statement := range statements {
		arguments = append(arguments, "--command", statement)
	}
	var output strings.Builder
	psql := exec.CommandContext(t.Context(), "psql", arguments...)
	psql.Stdout, psql.Stderr = &output, &output
	require.NoError(t, psql.Start())
	c := &committer{
		cancel: func() { require.NoError(t, psql.Process.Signal(os.Interrupt)) },
		giveUp: func() { require.NoError(t, psql.Process.Kill()) },
		done:   make(chan struct{}),
	}
	go func() {
		defer close(c.done)
		c.err = psql.Wait()
		c.said = output.String()
	}()
	return c
}

// withPgx gives up by ending the context, as a deadline does. pgx then sends a cancel request too.
func withPgx(t *testing.T, uri string, statements ...string) *committer {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), uri)
	require.NoError(t, err)
	ctx, giveUp := context.WithCancel(t.Context())
	c := &committer{
		cancel: func() { require.NoError(t, conn.PgConn().CancelRequest(t.Context())) },
		giveUp: giveUp,
		done:   make(chan struct{}),
	}
	go func() {
		defer close(c.done)
		defer conn.Close(ctx)
		for _, statement := range statements {
			// Unlike psql it uses the extended protocol, where the commit comes after the statement's answer.
			result := conn.PgConn().ExecParams(ctx, statement, nil, nil, nil, nil).Read()
			if c.said, c.err = result.CommandTag.String(), result.Err; c.err != nil {
				return
			}
		}
	}()
	return c
}

// awaitAnswer returns once a query on that node gives that answer.
func (c lab) awaitAnswer(t *testing.T, node, query, want string) {
	t.Helper()
	cluster.Eventually(t, fmt.Sprintf("`%s` on %s gives %q", query, node, want), func() error {
		got, err := c.SSH(node, "sudo -iu postgres psql -XAtq -v ON_ERROR_STOP=1 --dbname app", query)
		if err == nil && got != want+"\n" {
			return fmt.Errorf("it gives %q", got)
		}
		return err
	})
}

// awaitCommitting returns the server process of the client with that application name, once its commit waits for a standby.
func (c lab) awaitCommitting(t *testing.T, primary, name string) (pid string) {
	t.Helper()
	session := "FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND application_name = '" + name + "'"
	c.awaitAnswer(t, primary, "SELECT count(*) "+session, "1")
	return c.SQL(t, primary, "SELECT pid "+session)
}

// awaitInterrupted returns once that server process has taken a cancel or a termination, and has gone on waiting.
func (c lab) awaitInterrupted(t *testing.T, primary, pid string) {
	t.Helper()
	cluster.Eventually(t, "process "+pid+" has been interrupted", func() error {
		_, err := c.SSH(primary, `sudo journalctl --boot --unit pgkeel-postgresql --output cat --grep '^\[`+pid+`\] .*goes on waiting for a standby'`, "")
		return err
	})
}

// holdCommits keeps the primary's WAL from the standby, while the agents still hear each other. It needs strict durability.
func (c lab) holdCommits(t *testing.T, before cluster.Status) (release func()) {
	t.Helper()
	standby := before.Sync[0]
	// The standby's pooler loses the primary too, so the address has to leave first.
	if c.HoldsAddress(t, standby) {
		c.Run(t, standby, "sudo systemctl restart pgkeel-keepalived")
	}
	release = c.drop(t, standby, "input", "ip saddr "+c.Address(before.Primary)+" tcp sport 5432")
	cluster.Eventually(t, "another node has the address", func() error {
		if c.HoldsAddress(t, standby) || !c.HoldsAddress(t, before.Primary) && !c.HoldsAddress(t, "witness") {
			return errors.New("it has not moved")
		}
		return nil
	})
	return release
}
