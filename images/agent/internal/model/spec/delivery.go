package spec

import (
	"encoding/json"
	"time"
)

// Delivery is what Terraform pushes to a node. The node keeps it, for a peer that has missed the push.
type Delivery struct {
	Spec        json.RawMessage `json:"spec"`
	Secrets     json.RawMessage `json:"secrets"`
	Trust       Trust           `json:"trust"`
	PostgresKey string          `json:"postgres_key"`
	// Pushed is when it reached a node from Terraform.
	Pushed time.Time `json:"pushed"`
}

// Trust is how the nodes know each other. Each field is the content of a file.
type Trust struct {
	Hosts          string `json:"hosts"`
	KnownHosts     string `json:"known_hosts"`
	AuthorizedKeys string `json:"authorized_keys"`
}

// WithCertificate swaps the one part of a delivery that differs from node to node.
func (d Delivery) WithCertificate(certificate, key string) (Delivery, error) {
	var secrets Secrets
	err := json.Unmarshal(d.Secrets, &secrets)
	if err == nil {
		secrets.TLS.Certificate, secrets.TLS.Key = certificate, key
		d.Secrets, err = json.Marshal(secrets)
	}
	return d, err
}
