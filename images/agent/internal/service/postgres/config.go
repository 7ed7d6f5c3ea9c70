// Package postgres configures, observes and controls the node's own PostgreSQL.
package postgres

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
)

const (
	configFile = paths.Run + "/postgresql.conf"
	hbaFile    = paths.Run + "/pg_hba.conf"
)

// settings layers pgkeel's defaults, the user's settings, and those that pgkeel must own.
func settings(c spec.Config, state report.State) conf.Settings {
	all := defaults(c.Node())
	if !c.IsWitness() {
		maps.Copy(all, extensionDefaults(c))
		for name, value := range c.Settings {
			all[name] = value
		}
		all["reserved_connections"] = c.ReservedConnections()
		if isolation := "default_transaction_isolation"; !state.WasPrimary && strings.EqualFold(c.Settings[isolation], "serializable") {
			all[isolation] = "repeatable read" // a standby would fail every query
		}
		all["pgkeel.node_addresses"] = strings.ReplaceAll(strings.Join(c.NodeNetworks(), ","), "/32", "")
		all["pgkeel.login_parameters"] = strings.Join(spec.LoginParameters, ",")
		all["pgkeel.max_direct_connections"], all["pgkeel.max_consumers"] = c.DirectConnections(), c.Consumers()
		all["synchronized_standby_slots"] = awaitedSlots(c, state.Required)
	}
	all["shared_preload_libraries"] = preloadedLibraries(c)

	for name, value := range owned(c) {
		all[name] = value
	}
	if c.Backup.Enabled && !c.IsWitness() && !c.IsReplica(c.Self) {
		// With "on", a standby would drop the WAL that its primary has not archived yet. pgBackRest looks for its name in the command.
		all["archive_mode"], all["archive_command"] = "always", "exec "+paths.Program+" pgbackrest-push %f"
	}
	all["synchronous_standby_names"] = formatRequired(state.Required)
	if state.Upstream != "" {
		// A WAL sender that is told to end first writes its farewell, and heeds no time-out of its own meanwhile. With
		// a dead standby and a full socket, only TCP can end it, and the checkpoint or the barrier that waits for it.
		all["primary_conninfo"] = fmt.Sprintf("%s application_name=%s options=-ctcp_user_timeout=%d",
			Conninfo(c, state.Upstream), c.Self, c.Timing().DeadConnection().Milliseconds())
		all["primary_slot_name"] = Slot(c.Node())
	} else if !c.IsWitness() {
		// A fenced standby must drain its WAL now, whatever queries run on it.
		all["max_standby_streaming_delay"], all["max_standby_archive_delay"] = 0, 0
	}
	if state.Record.SwitchoverTo != "" && state.WasPrimary {
		// A clean stop waits this long for a standby that has died, and for a host that died while it logged in.
		patience := c.Timing().Grace()
		all["wal_sender_timeout"], all["authentication_timeout"] = patience.Milliseconds(), int(patience.Seconds())
	}
	if state.Rebuilding {
		// The crash recovery before a rewind must not recycle the WAL that the rewind reads.
		all["wal_keep_size"] = "1000GB"
	}
	return all
}

// defaults follow the node's size. They spell out every limit that a standby has to match.
func defaults(node spec.Node) conf.Settings {
	const connections = spec.DefaultMaxConnections
	memory, disk := node.MemoryMB, node.DiskGB*1024
	megabytes := func(n int) string { return fmt.Sprintf("%dMB", n) }
	return conf.Settings{
		"max_connections":                 connections,
		"max_worker_processes":            8,
		"max_wal_senders":                 spec.DefaultMaxWALSenders,
		"wal_level":                       "logical",
		"max_prepared_transactions":       0,
		"max_locks_per_transaction":       64,
		"shared_buffers":                  megabytes(memory / 4),
		"effective_cache_size":            megabytes(memory * 3 / 4),
		"maintenance_work_mem":            megabytes(min(memory/16, 2048)),
		"work_mem":                        megabytes(max(memory/4/connections, 4)),
		"max_parallel_workers_per_gather": min(node.CPUs/2, 4),
		"max_wal_size":                    megabytes(min(disk/8, 16384)),
		// A standby that stays away must turn to the archive before its slot fills the primary's disk.
		"max_slot_wal_keep_size": megabytes(disk / 4),
		"wal_keep_size":          "64MB",
		"wal_compression":        "lz4",
		"archive_timeout":        spec.DefaultArchiveTimeout,
		"random_page_cost":       1.1,
		"timezone":               "UTC",
		"log_timezone":           "UTC",
		"log_line_prefix":        "[%p] %q%u@%d ",
		"log_lock_waits":         "on",
		"tcp_keepalives_idle":    60,
	}
}

func owned(c spec.Config) conf.Settings {
	dead := c.Timing().DeadConnection().Milliseconds()
	return conf.Settings{
		"cluster_name":                   c.Self,
		"listen_addresses":               c.Node().Address,
		"port":                           c.Ports.PostgreSQL,
		"unix_socket_directories":        paths.Sockets,
		"hba_file":                       hbaFile,
		"ssl":                            "on",
		"ssl_cert_file":                  paths.Certificate,
		"ssl_key_file":                   paths.Key,
		"password_encryption":            "scram-sha-256",
		"superuser_reserved_connections": spec.SuperuserConnections,
		"restart_after_crash":            "off",
		"allow_alter_system":             "off",
		"hot_standby":                    "on",
		"wal_log_hints":                  "on",
		"wal_sender_timeout":             dead,
		"wal_receiver_timeout":           dead,
		"wal_receiver_status_interval":   "1s",
		"wal_retrieve_retry_interval":    "500ms",
	}
}

// Conninfo is how repmgr and a standby reach a node. Without its time-outs, a host that vanishes
// blocks them for a quarter of an hour.
func Conninfo(c spec.Config, name string) string {
	timing := c.Timing()
	return fmt.Sprintf("host=%s port=%d user=%s dbname=%s sslmode=verify-full sslrootcert=%s passfile=%s "+
		"connect_timeout=%.0f tcp_user_timeout=%d keepalives_idle=2 keepalives_interval=1",
		c.Nodes[name].Address, c.Ports.PostgreSQL, spec.RepmgrRole, session.Database, paths.CA, paths.Passfile,
		timing.Grace().Seconds()+1, timing.DeadConnection().Milliseconds())
}

// UpstreamOf names the node that a primary_conninfo leads to. One that is not pgkeel's own comes
// back whole, so that it equals no name.
func UpstreamOf(c spec.Config, conninfo string) string {
	for name, node := range c.Nodes {
		if strings.HasPrefix(conninfo, "host="+node.Address+" ") {
			return name
		}
	}
	return conninfo
}

// Slot is repmgr's name for the replication slot of a node.
func Slot(node spec.Node) string { return fmt.Sprintf("repmgr_slot_%d", node.ID) }

func formatRequired(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return `ANY 1 ("` + strings.Join(names, `", "`) + `")`
}

func parseRequired(setting string) []string {
	if setting == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(strings.TrimPrefix(setting, `ANY 1 ("`), `")`), `", "`)
}

// hba lets pgkeel's roles in from the nodes alone, and clients only while they are admitted.
func hba(c spec.Config, state report.State) string {
	var text strings.Builder
	rule := func(database, user, from, method string) {
		fmt.Fprintf(&text, "hostssl %s %s %s %s\n", database, user, from, method)
	}
	text.WriteString(conf.Header + "local all postgres peer\nlocal replication postgres peer\n")
	fmt.Fprintf(&text, "local %s %s peer\n", session.Database, spec.MonitorRole)
	for _, name := range c.Copies() {
		if _, barred := state.Barred[name]; barred {
			rule("replication", "all", c.Nodes[name].Address+"/32", "reject")
		}
	}
	for _, from := range c.NodeNetworks() {
		rule("all,replication", spec.RepmgrRole, from, ownMethod(c))
		rule(session.Database, spec.PoolerRole, from, ownMethod(c))
	}
	rule("all", strings.Join(spec.OwnRoles, ","), "all", "reject")
	if state.Admit {
		for _, from := range slices.Concat(c.NodeNetworks(), c.AllowedCIDRs) {
			rule("all", "all", from, "scram-sha-256")
		}
	}
	return text.String()
}
