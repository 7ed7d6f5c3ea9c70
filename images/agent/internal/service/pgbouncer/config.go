// Package pgbouncer runs a pooler and points it at a server.
package pgbouncer

import (
	"fmt"
	"slices"
	"strings"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
)

// loginDatabase is the entry through which logins are looked up. Unlike the entries that the
// wildcard makes, it always exists, so it also tells where the pooler points.
const loginDatabase = "pgkeel_login"

func (p *Pooler) files(backend string) conf.Files {
	c, timing := p.config, p.config.Timing()
	stem := paths.Run + "/pgbouncer-" + p.name
	server := fmt.Sprintf("host=%s port=%d", c.Nodes[backend].Address, c.Ports.PostgreSQL)
	clients := server + " " + connectQuery(p.reads())

	ini := conf.Header + fmt.Sprintf(`[databases]
%s = %s dbname=%s pool_size=2
* = %s
%s
[pgbouncer]
listen_addr = 0.0.0.0
listen_port = %d
listen_backlog = 1024
unix_socket_dir = %s
stats_users = %s
pool_mode = transaction
# The agent lowers these three while many pools are in use.
default_pool_size = %d
server_lifetime = %d
server_idle_timeout = %d
max_client_conn = %d
track_extra_parameters = %s

auth_type = hba
auth_hba_file = %s
auth_file = %s
auth_user = %s
auth_dbname = %s
auth_query = SELECT * FROM pgkeel.login($1)

client_tls_sslmode = require
client_tls_cert_file = %s
client_tls_key_file = %s
# pgbouncer asks for a client certificate, and cannot be told not to. It needs none, but refuses one that this CA has not signed.
# Without this line, every reload parses the system's CAs.
client_tls_ca_file = %s
server_tls_sslmode = verify-full
server_tls_ca_file = %s

# The defaults would keep clients out for 15 s after one failed connection.
server_connect_timeout = %.0f
server_login_retry = 0.1
# A transaction that is handed to a dead server has to fail. One that waits for this check can go to the next primary.
server_check_delay = 0.5
tcp_keepidle = 30
tcp_keepintvl = 10
tcp_keepcnt = 3

log_connections = 0
log_disconnections = 0
log_stats = 0
`,
		loginDatabase, server, session.Database, clients, p.forwardedEntries(clients),
		p.port, socketDirectory(p.name), spec.MonitorRole, c.PoolSize(0, 0), serverLifetime, idleTimeout, c.Pooling.MaxClients, trackedParameters(),
		stem+".hba", stem+".users", spec.PoolerRole, loginDatabase,
		paths.Certificate, paths.Key, paths.CA, stem+".ca",
		timing.DeadConnection().Seconds())

	if c.Following { // the catalog has the source's password for the pooler's own role
		ini += fmt.Sprintf("server_tls_cert_file = %s\nserver_tls_key_file = %s\n", paths.Certificate, paths.Key)
	}

	return conf.Files{
		stem + ".ini":   ini + p.sharing(),
		stem + ".ca":    c.Secrets.TLS.CA + "\n" + p.orders.CAs,
		stem + ".hba":   hba(c),
		stem + ".users": quote(spec.PoolerRole) + " " + quote(c.Secrets.Internal.Pooler) + "\n" + quote(spec.MonitorRole) + ` ""` + "\n",
	}
}

func hba(c spec.Config) string {
	var text strings.Builder
	text.WriteString(conf.Header)
	fmt.Fprintf(&text, "local pgbouncer %s peer\n", spec.MonitorRole)
	nodes := c.NodeNetworks()
	for _, from := range nodes {
		fmt.Fprintf(&text, "hostssl all %s %s scram-sha-256\n", spec.PoolerRole, from)
	}
	fmt.Fprintf(&text, "host all %s all reject\nhost pgbouncer,%s all all reject\n", spec.PoolerRole, loginDatabase)
	for _, from := range slices.Concat(nodes, c.AllowedCIDRs) {
		fmt.Fprintf(&text, "hostssl all all %s scram-sha-256\n", from)
	}
	return text.String()
}

func quote(word string) string { return `"` + strings.ReplaceAll(word, `"`, `""`) + `"` }
