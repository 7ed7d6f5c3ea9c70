// Package metrics serves a node's metrics and health over TLS, to the networks that the user has named.
// The exporters have no port and no key of their own: their metrics pass through here.
package metrics

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/observe/status"
)

// Source returns the status as this node sees it, and false while it cannot tell.
type Source func() (status.Report, bool)

// quiet drops what every port scan and every exporter that is down would leave in the journal.
var quiet = log.New(io.Discard, "", 0)

// Serve answers until the context ends. With no network named, it opens no port.
func Serve(ctx context.Context, c spec.Config, source Source) error {
	if len(c.Monitoring.AllowedCIDRs) == 0 {
		return nil
	}
	secure, err := c.TLS()
	if err != nil {
		return err
	}
	secure.ClientAuth, secure.MinVersion = tls.NoClientCert, tls.VersionTLS12
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(c.Node().Address, strconv.Itoa(c.Ports.Metrics)))
	if err != nil {
		return err
	}
	server := http.Server{
		Handler: routes(c, source), ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute, ErrorLog: quiet,
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	return server.Serve(tls.NewListener(gate{listener, c.Monitoring.AllowedCIDRs}, secure))
}

func routes(c spec.Config, source Source) http.Handler {
	mux := http.NewServeMux()
	informed := func(path string, serve func(http.ResponseWriter, *http.Request, status.Report)) {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
			if report, known := source(); known {
				serve(w, r, report)
			} else {
				http.Error(w, "the agent has just started, or hangs", http.StatusServiceUnavailable)
			}
		})
	}
	for path, holds := range map[string]func(status.Report) bool{
		"/live":    func(status.Report) bool { return true },
		"/healthy": func(r status.Report) bool { return r.Healthy },
		"/primary": func(r status.Report) bool { return r.Writable && r.Primary == c.Self },
		"/standby": func(r status.Report) bool {
			return slices.Contains([]string{status.Streaming, status.Replaying}, r.StateOf(c.Self))
		},
	} {
		informed(path, func(w http.ResponseWriter, _ *http.Request, report status.Report) {
			if !holds(report) {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
	}
	informed("/metrics", func(w http.ResponseWriter, r *http.Request, report status.Report) {
		registry := prometheus.NewRegistry()
		registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { samples{out}.of(r.Context(), c, report) }))
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true}).ServeHTTP(w, r)
	})
	for job, exporters := range Exporters(c) {
		mux.Handle("GET /metrics/"+job, serveJob(exporters))
	}
	return mux
}

// gate hangs up on other networks before it has read a byte.
type gate struct {
	net.Listener
	networks []string
}

func (g gate) Accept() (net.Conn, error) {
	for {
		conn, err := g.Listener.Accept()
		if err != nil {
			return nil, err
		}
		from := conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
		if slices.ContainsFunc(g.networks, func(network string) bool { return netip.MustParsePrefix(network).Contains(from) }) {
			return conn, nil
		}
		_ = conn.Close() // nothing was written
	}
}
