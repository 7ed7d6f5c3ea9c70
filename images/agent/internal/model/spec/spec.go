// Package spec describes what Terraform tells a node: the cluster's spec, and the node's secrets.
package spec

import (
	"maps"
	"net/netip"
	"slices"
)

// Format is the newest version of the spec and the secrets that this agent understands.
const Format = 1

// Spec describes the cluster. It is the same on every node and holds no secret. A field that the first release lacks
// is omitted when empty, here and by Terraform: its agents refuse unknown fields, and must get the same Digest.
type Spec struct {
	Format        int                 `json:"format"`
	Name          string              `json:"name"`
	Topology      string              `json:"topology"`
	Durability    string              `json:"durability"`
	DataChecksums bool                `json:"data_checksums"`
	Failover      Failover            `json:"failover"`
	Nodes         map[string]Node     `json:"nodes"`
	Endpoint      Endpoint            `json:"endpoint"`
	Ports         Ports               `json:"ports"`
	AllowedCIDRs  []string            `json:"allowed_cidrs"`
	Databases     map[string]Database `json:"databases"`
	Roles         map[string]Role     `json:"roles"`
	Settings      map[string]string   `json:"postgresql_settings"`
	Pooling       Pooling             `json:"pooling"`
	Notifications Notifications       `json:"notifications"`
	Backup        Backup              `json:"backup"`
	RestoreFrom   *RestoreFrom        `json:"restore_from"`
	ImportFrom    *ImportFrom         `json:"import_from,omitempty"`
	Maintenance   Maintenance         `json:"maintenance"`
	Monitoring    Monitoring          `json:"monitoring"`
}

// Monitoring names the networks that may read metrics and health.
type Monitoring struct {
	AllowedCIDRs []string `json:"allowed_cidrs"`
}

// Failover chooses how soon the cluster acts.
type Failover struct {
	Profile string `json:"profile"`
}

// Node is one host.
type Node struct {
	ID       int    `json:"id"`
	Kind     string `json:"kind"`
	Address  string `json:"address"`
	Zone     string `json:"zone"`
	CPUs     int    `json:"cpus"`
	MemoryMB int    `json:"memory_mb"`
	DiskGB   int    `json:"disk_gb"`
}

// Endpoint is where clients connect. A floating one is moved between the nodes by keepalived.
type Endpoint struct {
	Host     string `json:"host"`
	Floating bool   `json:"floating"`
}

// Ports are the same on every node.
type Ports struct {
	PostgreSQL int `json:"postgresql"`
	ReadWrite  int `json:"read_write"`
	ReadOnly   int `json:"read_only"`
	Balanced   int `json:"balanced"`
	Agent      int `json:"agent"`
	Metrics    int `json:"metrics"`
	// Health is set where a load balancer serves the endpoint.
	Health int `json:"health,omitempty"`
}

// Database is a declared database.
type Database struct {
	Owner      string   `json:"owner"`
	Extensions []string `json:"extensions"`
	Locale     string   `json:"locale,omitempty"`
}

// Role is a declared role. Databases are those it may connect to without owning them.
type Role struct {
	Login           bool     `json:"login"`
	CreateDB        bool     `json:"createdb"`
	ConnectionLimit int      `json:"connection_limit"`
	MemberOf        []string `json:"member_of"`
	Databases       []string `json:"databases"`

	Replication bool              `json:"replication,omitempty"`
	CreateRole  bool              `json:"createrole,omitempty"`
	Admin       bool              `json:"admin,omitempty"`
	Settings    map[string]string `json:"settings,omitempty"`
}

// Pooling sizes the poolers.
type Pooling struct {
	PoolSize   int `json:"pool_size"`
	MaxClients int `json:"max_clients"`
	// The rest is for pgpool. A replica that ReplicaWeights does not name has weight 1.
	BalancedSessions int            `json:"balanced_sessions"`
	PrimaryWeight    int            `json:"primary_weight"`
	ReplicaWeights   map[string]int `json:"replica_weights"`
}

// Notifications say where events go. The mail password and the webhook are among the secrets.
type Notifications struct {
	Mail *Mail `json:"mail"`
	// CACertificate is trusted besides the system's authorities.
	CACertificate string `json:"ca_certificate"`
}

// Mail is an SMTP server, and the envelope to give it.
type Mail struct {
	Host     string   `json:"host"`
	Port     int      `json:"port"`
	StartTLS bool     `json:"starttls"`
	Username string   `json:"username"`
	From     string   `json:"from"`
	To       []string `json:"to"`
}

// Balanced reports whether the cluster has the balanced endpoint.
func (s Spec) Balanced() bool { return s.Topology == "two-replica" }

// Strict reports whether commits block when no standby is left.
func (s Spec) Strict() bool { return s.Durability == "strict" }

// HasAdmin reports whether some role is one.
func (s Spec) HasAdmin() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.Roles)), func(role Role) bool { return role.Admin })
}

// Names lists all nodes in order.
func (s Spec) Names() []string { return slices.Sorted(maps.Keys(s.Nodes)) }

// DataNodes lists, in order, the nodes that may be primary.
func (s Spec) DataNodes() []string {
	return slices.DeleteFunc(s.Names(), func(name string) bool { return s.Nodes[name].Kind != "data" })
}

// DataNodesBut leaves that one out.
func (s Spec) DataNodesBut(name string) []string {
	return slices.DeleteFunc(s.DataNodes(), func(other string) bool { return other == name })
}

// Witness names the node that holds the record.
func (s Spec) Witness() string {
	for name, node := range s.Nodes {
		if node.Kind == "witness" {
			return name
		}
	}
	return ""
}

// InWitnessZone reports whether one zone's outage would take both this node and the witness.
func (s Spec) InWitnessZone(name string) bool {
	zone := s.Nodes[name].Zone
	return zone != "" && zone == s.Nodes[s.Witness()].Zone
}

// NodeNetworks lists the addresses that the nodes connect from. A node that connects to the
// floating address while holding it does so from that address.
func (s Spec) NodeNetworks() []string {
	var networks []string
	add := func(text string) {
		address := netip.MustParseAddr(text)
		networks = append(networks, netip.PrefixFrom(address, address.BitLen()).String())
	}
	for _, name := range s.Names() {
		add(s.Nodes[name].Address)
	}
	if s.Endpoint.Floating {
		add(s.Endpoint.Host)
	}
	return networks
}
