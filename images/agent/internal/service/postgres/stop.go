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
	asking, asked := context.WithTimeout(ctx, s.config.Timing().Request())
	_ = s.local.Once(asking, EndConsumers) // a server that does not answer is stopped all the same
	asked()
	// systemd is asked last: as long as it stops the server, it restarts no agent.
	if signal(syscall.SIGINT) == nil {
		_ = signal(syscall.SIGCONT) // it may have ended already
		s.FinishShutdown(ctx)
	}
	return unit.Stop(ctx)
}

// FinishShutdown returns when the postmaster has ended, or has been told to quit since its shutdown stands still.
// It goes by work and not by time, since the checkpoint of a large server takes minutes.
func (s *Server) FinishShutdown(ctx context.Context) {
	pid, err := postmaster()
	if err != nil {
		return
	}
	s.endReplicaSenders(ctx)
	ended := make(chan error, 1)
	go func() { ended <- process.AwaitExit(pid) }()

	var left *process.Family
	limit := s.config.Timing().Stall()
	looks := time.NewTicker(limit / 10)
	defer looks.Stop()
	for worked := time.Now(); time.Since(worked) < limit; {
		select {
		case <-ctx.Done():
			return
		case <-ended:
			return
		case <-looks.C:
		}
		if left == nil {
			left = process.ChildrenOf(pid)
		}
		if left.Works() {
			worked = time.Now()
		}
	}
	log.Printf("PostgreSQL's shutdown has stood still for %s, and becomes an immediate one. Left were: %q", limit, left.Titles())
	quit()
}

// Stopping reads the status in the postmaster's file, which is the last thing written to it. It is also true without the file.
func Stopping() (since time.Time, stopping bool) {
	text, _ := os.ReadFile(pidFile)
	info, err := os.Stat(pidFile)
	if err != nil {
		return since, true
	}
	return info.ModTime(), strings.HasSuffix(strings.TrimSpace(string(text)), "stopping")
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
