// Package pgpool runs pgpool-II as a follower of the record. It checks no health and promotes nothing.
package pgpool

import (
	"crypto/md5"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
)

const (
	stem = paths.Run + "/pgpool"
	// statusFile has a line for each backend. pgpool reads it at start, and writes it on every change.
	statusFile = stem + "_status"
	// sockets is the unit's RuntimeDirectory, which only postgres can enter.
	sockets = "/run/pgkeel-pgpool"
	pcpPort = 9898
	pcpUser = "pgkeel"
)

// fixed are the settings that pgpool reads only at start.
func fixed(c spec.Config) conf.Settings {
	return conf.Settings{
		"backend_clustering_mode": "streaming_replication",
		"listen_addresses":        "0.0.0.0",
		"port":                    c.Ports.Balanced,
		"unix_socket_directories": sockets,
		"pcp_listen_addresses":    "",
		"pcp_port":                pcpPort,
		"pcp_socket_dir":          sockets,
		"pid_file_name":           sockets + "/pid",
		"logdir":                  paths.Run,
		"log_line_prefix":         "[%p] ",
		"log_min_messages":        "fatal",

		"num_init_children": c.BalancedSessions(),
		"max_pool":          1,
		// pgpool routes by what it has cached of tables and functions, and nothing tells it of a migration.
		// So each client gets a process with an empty cache, whose entries last a second.
		"child_max_connections":  1,
		"enable_shared_relcache": "off",
		"relcache_expire":        1,
		"load_balance_mode":      "on",
		"allow_sql_comments":     "on",
		// A session that has written reads from the primary from then on.
		"disable_load_balance_on_write": "always",
		"connect_timeout":               c.Timing().Request().Milliseconds(),

		"enable_pool_hba": "on",
		"pool_passwd":     stem + ".passwd",
		"ssl":             "on",
		"ssl_cert":        paths.Certificate,
		"ssl_key":         paths.Key,
		"ssl_ca_cert":     paths.CA,

		// The agent attaches and detaches. pgpool logs in by itself only to find the primary.
		"failover_on_backend_error":   "off",
		"health_check_period":         0,
		"sr_check_period":             0,
		"sr_check_user":               spec.PoolerRole,
		"sr_check_database":           session.Database,
		"search_primary_node_timeout": 0,
	}
}

// weights never sum to zero: pgpool would then read from its first backend, whichever that is.
func weights(c spec.Config, primary string, replicas []string) map[string]int {
	weights, total := map[string]int{}, 0
	for _, name := range replicas {
		weight, given := c.Pooling.ReplicaWeights[name]
		if !given {
			weight = 1
		}
		weights[name], total = weight, total+weight
	}
	if weights[primary] = c.Pooling.PrimaryWeight; total == 0 {
		weights[primary] = 1
	}
	return weights
}

func files(c spec.Config, backends []backend, primary string, replicas []string) conf.Files {
	settings, weights := fixed(c), weights(c, primary, replicas)
	for i, b := range backends {
		settings[fmt.Sprint("backend_hostname", i)] = b.address
		settings[fmt.Sprint("backend_port", i)] = c.Ports.PostgreSQL
		settings[fmt.Sprint("backend_application_name", i)] = b.name
		settings[fmt.Sprint("backend_weight", i)] = 0
		if b.among(c, c.Copies()...) {
			settings[fmt.Sprint("backend_weight", i)] = weights[b.name]
		}
		if c.Following && b.name == primary { // pgpool needs a primary, and would find none
			settings[fmt.Sprint("backend_flag", i)] = "ALWAYS_PRIMARY"
		}
	}

	var hba strings.Builder
	fmt.Fprintf(&hba, "%shost all %s all reject\n", conf.Header, spec.PoolerRole)
	for _, from := range slices.Concat(c.NodeNetworks(), c.AllowedCIDRs) {
		fmt.Fprintf(&hba, "hostssl all all %s scram-sha-256\n", from)
	}

	// pgpool needs the passwords themselves to log in with SCRAM. Encrypting them under a key
	// that lies beside them would protect nothing.
	passwords := conf.PassfileLine(spec.PoolerRole, "TEXT"+c.Secrets.Internal.Pooler)
	for _, role := range slices.Sorted(maps.Keys(c.Secrets.Roles)) {
		passwords += conf.PassfileLine(role, "TEXT"+c.Secrets.Roles[role])
	}

	return conf.Files{
		stem + ".conf":   settings.String(),
		stem + ".hba":    hba.String(),
		stem + ".passwd": passwords,
		// PCP knows only MD5. The socket's directory is what keeps others out.
		stem + ".pcp": fmt.Sprintf("%s:%x\n", pcpUser, md5.Sum([]byte(c.Secrets.Internal.Pooler))),
		// The agent's unit names this one in PCPPASSFILE.
		stem + ".pcppass": "*:*:" + conf.PassfileLine(pcpUser, c.Secrets.Internal.Pooler),
	}
}
