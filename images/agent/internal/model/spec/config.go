package spec

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
)

// The roles that pgkeel keeps for itself.
const (
	// RepmgrRole is a superuser that may log in from the nodes only. The agent uses it too.
	RepmgrRole = "repmgr"
	// PoolerRole looks up logins for the poolers.
	PoolerRole = "pgkeel_pooler"
	// MonitorRole is the exporters' user and role. It has no password, and logs in only over a node's own sockets.
	MonitorRole = "pgkeel_monitor"
)

// OwnRoles are those that every cluster has.
var OwnRoles = []string{"postgres", RepmgrRole, PoolerRole, MonitorRole}

// Secrets are one node's credentials.
type Secrets struct {
	Format   int `json:"format"`
	Internal struct {
		Repmgr string `json:"repmgr"`
		Pooler string `json:"pooler"`
	} `json:"internal"`
	Roles map[string]string `json:"roles"`
	// Given is what the inputs hold in confidence, apart from the roles' passwords.
	Given struct {
		MailPassword   string                   `json:"mail_password"`
		WebhookURL     string                   `json:"webhook_url"`
		Backup         RepositoryKeys           `json:"backup"`
		RestoreFrom    RepositoryKeys           `json:"restore_from"`
		ForeignServers map[string]ForeignServer `json:"foreign_servers"`
		ImportPassword string                   `json:"import_password,omitempty"`
	} `json:"given"`
	TLS struct {
		CA          string `json:"ca"`
		Certificate string `json:"certificate"`
		Key         string `json:"key"`
	} `json:"tls"`
}

// Config is all that one node is told.
type Config struct {
	Spec
	Self    string
	Secrets Secrets
	// Following is set by the agent of a standby cluster, until the cutover.
	Following bool
}

// Parse checks a spec and secrets for the node of that name.
func Parse(self string, spec, secrets []byte) (Config, error) {
	c := Config{Self: self}
	if err := decode(spec, &c.Spec); err != nil {
		return c, fmt.Errorf("spec: %w", err)
	}
	if err := decode(secrets, &c.Secrets); err != nil {
		return c, fmt.Errorf("secrets: %w", err)
	}
	return c, c.check()
}

// decode refuses unknown fields: an input that this agent would ignore must not look applied.
func decode(document []byte, into any) error {
	var head struct{ Format int }
	if err := json.Unmarshal(document, &head); err != nil {
		return err
	}
	if head.Format < 1 || head.Format > Format {
		return fmt.Errorf("format %d is unknown to this agent, which reads up to %d: use a newer image", head.Format, Format)
	}
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return fmt.Errorf("%w: the module knows more than this agent, so use a newer image", err)
	}
	return nil
}

func (c Config) check() error {
	if _, ok := c.Nodes[c.Self]; !ok {
		return fmt.Errorf("spec: this node, %q, is not among %v", c.Self, c.Names())
	}
	if c.Witness() == "" || len(c.DataNodes()) < 2 || len(c.Copies()) != len(c.Nodes)-1 {
		return errors.New("spec: a cluster needs one witness and at least two data nodes")
	}
	if _, ok := profiles[c.Failover.Profile]; !ok {
		return fmt.Errorf("spec: unknown failover profile %q", c.Failover.Profile)
	}
	if c.Durability != "sync" && !c.Strict() {
		return fmt.Errorf("spec: unknown durability %q", c.Durability)
	}
	for name, node := range c.Nodes {
		if _, err := netip.ParseAddr(node.Address); err != nil {
			return fmt.Errorf("spec: address of %s: %w", name, err)
		}
	}
	if _, err := netip.ParseAddr(c.Endpoint.Host); err != nil && c.Endpoint.Floating {
		return fmt.Errorf("spec: floating endpoint: %w", err)
	}
	for _, cidr := range slices.Concat(c.AllowedCIDRs, c.Monitoring.AllowedCIDRs) {
		if _, err := netip.ParsePrefix(cidr); err != nil {
			return fmt.Errorf("spec: allowed_cidrs: %w", err)
		}
	}
	_, err := c.chainTo(c)
	return errors.Join(err, c.checkSchedules())
}

// Node returns this node's entry.
func (c Config) Node() Node { return c.Nodes[c.Self] }

// IsWitness reports whether this node holds the record.
func (c Config) IsWitness() bool { return c.Self == c.Witness() }

// Digest is equal on nodes that were given the same spec and passwords.
func (c Config) Digest() string {
	document, _ := json.Marshal([]any{c.Spec, c.Secrets.Internal, c.Secrets.Roles, c.Secrets.Given, c.Secrets.TLS.CA}) //nolint:errchkjson // strings and numbers always encode
	sum := sha256.Sum256(document)
	return hex.EncodeToString(sum[:8])
}

// CheckChange refuses what a running cluster cannot take over.
func (c Config) CheckChange(next Config) error {
	if next.DataChecksums != c.DataChecksums && next.Strict() && len(next.DataNodes()) == 2 {
		return errors.New(`data_checksums: the only standby would be down for the change, and strict durability would block commits: use durability = "sync" meanwhile`)
	}
	return c.checkTrust(next)
}
