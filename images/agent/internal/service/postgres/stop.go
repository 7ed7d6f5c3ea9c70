package postgres

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"pgkeel/agent/internal/host/process"
)

// Stop shuts down cleanly, after the connected standbys have all the WAL. If that stands still, it ends as Halt does.
func (s *Server) Stop(ctx context.Context) error {
	ctx, stopped := context.WithCancel(ctx)
	defer stopped()
	asking, asked := context.WithTimeout(ctx, s.config.Timing().Request())
	_ = s.local.Once(asking, EndConsumers) // a server that does not answer is stopped all the same
	asked()
	_ = signal(syscall.SIGINT) // systemd sends it too, but clients are held while it takes its time
	go quitIfStuck(ctx, s.config.Timing().Stall())
	return unit.Stop(ctx)
}

// quitIfStuck goes by work and not by time, since the checkpoint of a large server takes minutes.
func quitIfStuck(ctx context.Context, limit time.Duration) {
	var left *process.Family
	looks := time.NewTicker(limit / 10)
	defer looks.Stop()
	for worked := time.Now(); time.Since(worked) < limit; {
		select {
		case <-ctx.Done():
			return
		case <-looks.C:
		}
		if left == nil {
			pid, err := postmaster()
			if err != nil {
				return
			}
			left = process.ChildrenOf(pid)
		}
		if left.Works() {
			worked = time.Now()
		}
	}
	log.Printf("PostgreSQL's shutdown has stood still for %s, and becomes an immediate one. Left were: %q", limit, left.Titles())
	quit()
}

// Halt ends all sessions at once. A commit that waits for a standby gets an error.
func (s *Server) Halt(ctx context.Context) error {
	quit()
	return unit.Stop(ctx)
}

func quit() {
	if err := signal(syscall.SIGQUIT); err != nil && !errors.Is(err, os.ErrNotExist) && !errors.Is(err, syscall.ESRCH) {
		log.Printf("a fast shutdown has to do: %v", err)
	}
}

// AwaitExit returns when the postmaster that runs now has ended, and with an error if none runs.
func AwaitExit() error {
	pid, err := postmaster()
	if err != nil {
		return err
	}
	return process.AwaitExit(pid)
}

// postmasterHasEnded is also true just before one starts.
func postmasterHasEnded() bool {
	pid, err := postmaster()
	return errors.Is(err, os.ErrNotExist) || err == nil && process.Ended(pid)
}

func signal(number syscall.Signal) error {
	pid, err := postmaster()
	if err != nil {
		return err
	}
	return syscall.Kill(pid, number)
}

func postmaster() (pid int, err error) {
	text, err := os.ReadFile(pidFile)
	if err != nil {
		return 0, err
	}
	first, _, _ := strings.Cut(string(text), "\n")
	if pid, err = strconv.Atoi(first); err != nil || pid <= 0 {
		return 0, fmt.Errorf("postmaster.pid starts with %q, which is no server's process id", first)
	}
	return pid, nil
}
