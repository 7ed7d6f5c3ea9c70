package dump

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/service/postgres"
)

const (
	leaseFile = paths.Run + "/dump.lease"
	// leaseTime is how long a dump that is suspended or hangs may hold replay up.
	leaseTime = 10 * time.Second
)

// lease tells the agent what to undo if the dump cannot: a pause outlasts the session that asked for it.
type lease struct {
	PID    int  `json:"pid"`
	Pauses bool `json:"pauses"`

	damaged bool
}

func takeLease(pauses bool) error {
	document, err := json.Marshal(lease{PID: os.Getpid(), Pauses: pauses})
	if err != nil {
		return err
	}
	return renameio.WriteFile(leaseFile, document, 0o600)
}

func renewLease() error {
	if err := os.Chtimes(leaseFile, time.Time{}, time.Now()); err != nil {
		return fmt.Errorf("the dump hung for %s, so the agent has ended it: %w", leaseTime, err)
	}
	return nil
}

// readLease takes a damaged one for that of a dump that has paused replay, and lives for as long as it renews it.
func readLease() (held lease, renewed time.Time, found bool) {
	info, err := os.Stat(leaseFile)
	if err != nil {
		return held, renewed, false
	}
	document, _ := disk.ReadFile(leaseFile)
	if json.Unmarshal(document, &held) != nil || held.PID <= 0 {
		held = lease{PID: os.Getpid(), Pauses: true, damaged: true}
	}
	return held, info.ModTime(), true
}

// Reap does for a dump that was killed, or stands still, what it would have done at its end.
func Reap(ctx context.Context, c spec.Config) error {
	held, renewed, found := readLease()
	if !found || syscall.Kill(held.PID, 0) == nil && time.Since(renewed) < leaseTime {
		return nil
	}
	if err := release(ctx, c); err != nil {
		return err
	}
	log.Print("a dump was killed or hangs: ended its sessions, and any pause of replay that it had made")
	return nil
}

// release keeps the lease if it fails, so that the agent tries again.
func release(ctx context.Context, c spec.Config) error {
	held, _, found := readLease()
	if !found {
		return nil
	}
	statements := postgres.EndDump
	if held.Pauses {
		statements += "; " + postgres.Unpause
	}
	ctx, cancel := context.WithTimeout(ctx, leaseTime)
	defer cancel()
	err := session.Local(c, session.Database).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, statements)
		return err
	})
	if err != nil {
		return fmt.Errorf("resuming replay: %w", err)
	}
	if held.damaged {
		return disk.SetAside(leaseFile, errors.New(leaseFile+" is damaged"))
	}
	return os.RemoveAll(leaseFile)
}
