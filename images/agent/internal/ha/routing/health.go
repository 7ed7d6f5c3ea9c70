package routing

import (
	"context"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"pgkeel/agent/internal/model/spec"
)

// Health is whether this node's poolers reach the recorded primary. The zero value says no.
type Health struct {
	until atomic.Pointer[time.Time]
}

// MarkHealthy says yes for that long, so that an agent that hangs stops attracting clients.
func (h *Health) MarkHealthy(period time.Duration) {
	until := time.Now().Add(period)
	h.until.Store(&until)
}

// MarkUnhealthy says no.
func (h *Health) MarkUnhealthy() { h.until.Store(nil) }

func (h *Health) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	if until := h.until.Load(); until == nil || time.Now().After(*until) {
		http.Error(w, "this node's poolers do not reach the primary", http.StatusServiceUnavailable)
	}
}

// Serve answers until the context ends. It asks for no credentials, and tells that one bit.
func (h *Health) Serve(ctx context.Context, c spec.Config) error {
	if c.Ports.Health == 0 {
		return nil
	}
	mux := http.NewServeMux()
	mux.Handle("GET /health", h)
	server := http.Server{
		Addr: net.JoinHostPort(c.Node().Address, strconv.Itoa(c.Ports.Health)), Handler: mux,
		ReadTimeout: c.Timing().DeadConnection(), WriteTimeout: c.Timing().DeadConnection(),
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	return server.ListenAndServe()
}
