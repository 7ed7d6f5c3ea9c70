// Package peer lets the agents read each other's status, over mutual TLS.
package peer

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"time"

	"pgkeel/agent/internal/host/pace"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
)

func address(c spec.Config, name string) string {
	return net.JoinHostPort(c.Nodes[name].Address, strconv.Itoa(c.Ports.Agent))
}

// Serve answers the peers until the context ends. They can read and wake this agent, and no more.
// latest returns false when the agent has no fresh status, so that a hung one counts as silent.
func Serve(ctx context.Context, c spec.Config, pace *pace.Pace, latest func() (report.NodeStatus, bool), delivery func() (spec.Delivery, error)) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/bulletin", func(w http.ResponseWriter, _ *http.Request) {
		status, fresh := latest()
		if !fresh {
			http.Error(w, "the agent's loop is not running", http.StatusServiceUnavailable)
			return
		}
		_ = json.NewEncoder(w).Encode(status) // a peer that hung up asks again
	})
	mux.HandleFunc("POST /v1/hurry", func(http.ResponseWriter, *http.Request) { pace.Hurry() })
	mux.Handle("GET /v1/delivery", serveDelivery(c, delivery))

	mutual, err := c.TLS()
	if err != nil {
		return err
	}
	listener, err := tls.Listen("tcp", address(c, c.Self), mutual)
	if err != nil {
		return err
	}
	server := http.Server{
		Handler: mux, ReadHeaderTimeout: c.Timing().DeadConnection(), IdleTimeout: time.Minute,
		ErrorLog: log.New(io.Discard, "", 0), // every partition leaves broken handshakes
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	return server.Serve(listener)
}
