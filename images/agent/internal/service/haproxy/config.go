// Package haproxy serves the direct endpoint: it passes a client's TCP connection on to the primary, TLS and all.
package haproxy

import (
	"fmt"
	"strings"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/model/spec"
)

const (
	// home is the unit's RuntimeDirectory.
	home       = "/run/pgkeel-haproxy"
	configFile = home + "/haproxy.cfg"
	socket     = home + "/admin.sock"

	// modules/cluster has these two ports too. A load balancer sends clients to the first, and the nodes each other to the second.
	targetPort, relayPort = 5433, 5434
	// mark has PostgreSQL's answers routed back to the proxy; see 10-pgkeel-loopback.network.
	mark = 5434
	// capacity leaves it to PostgreSQL to refuse a client, which can say why.
	capacity = 4000
)

// Config returns haproxy.cfg. The last hop is always the primary's own proxy, which connects from the client's address,
// so that pg_hba.conf judges, and pg_stat_activity shows, the client itself.
func Config(c spec.Config) string {
	own := c.Node().Address
	entrance := fmt.Sprintf("%s:%d", own, targetPort)
	if c.Endpoint.Floating {
		entrance = fmt.Sprintf("%s:%d transparent", c.Endpoint.Host, c.Ports.PostgreSQL)
	}
	var relays strings.Builder
	for _, name := range c.DataNodes() {
		fmt.Fprintf(&relays, "  server %s %s:%d send-proxy-v2 disabled\n", name, c.Nodes[name].Address, relayPort)
	}

	// On the primary, a client may pass through twice.
	return conf.Header + fmt.Sprintf(`global
  user haproxy
  group haproxy
  setcap cap_net_raw
  maxconn %[1]d
  stats socket %[2]s level admin group postgres mode 660

# No time-out: a session that listens may be silent for months. Keepalives find a peer that has gone.
defaults
  mode tcp
  option tcpka
  clitcpka-idle 30s
  clitcpka-intvl 10s
  clitcpka-cnt 3
  srvtcpka-idle 30s
  srvtcpka-intvl 10s
  srvtcpka-cnt 3
  timeout connect 2s

frontend clients
  bind %[3]s
  backlog 1024
  default_backend primary

# The agent enables one server.
backend primary
  retries 5
  option redispatch 1
%[4]s
listen relay
  bind %[5]s:%[6]d accept-proxy
  tcp-request connection reject unless { src %[7]s }
  tcp-request content set-bc-mark %[8]d
  server postgresql %[5]s:%[9]d source 0.0.0.0 usesrc clientip
`, 2*capacity, socket, entrance, relays.String(), own, relayPort, strings.Join(c.NodeNetworks(), " "), mark, c.Ports.PostgreSQL)
}
