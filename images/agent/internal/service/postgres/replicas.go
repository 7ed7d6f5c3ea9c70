package postgres

import (
	"context"
	"slices"
	"strings"
	"syscall"
	"time"

	"pgkeel/agent/internal/host/process"
)

// endReplicaSenders follows the signal for a clean stop, which would wait for each read replica to take all the WAL,
// however slow it is. They get the rest from the next primary. No new sender starts after that signal.
func (s *Server) endReplicaSenders(ctx context.Context) {
	pid, err := postmaster()
	if err != nil || len(s.config.Replicas()) == 0 {
		return
	}
	toReplica := func(title string) bool {
		return strings.Contains(title, ": walsender ") && slices.ContainsFunc(s.config.Replicas(), func(name string) bool {
			// With log_hostname, the title has the name.
			return strings.Contains(title, " "+s.config.Nodes[name].Address+"(") || strings.Contains(title, " "+name+"(")
		})
	}
	// A sender whose socket is full hangs in its farewell, until it is told again.
	const pause = 20 * time.Millisecond
	for began := time.Now(); ctx.Err() == nil && time.Since(began) < s.config.Timing().Request(); time.Sleep(pause) {
		senders := process.ChildrenTitled(pid, toReplica)
		if len(senders) == 0 {
			return
		}
		for _, sender := range senders {
			_ = syscall.Kill(sender, syscall.SIGTERM) // it may have ended meanwhile
		}
	}
}
