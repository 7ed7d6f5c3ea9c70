// Package fetch assembles a node's configuration from what modules/aws publishes in Secrets Manager.
package fetch

import (
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"pgkeel/agent/internal/model/spec"
)

// format is the newest version of the manifest that this program understands.
const format = 1

// Reference names one version of a secret. Without a version, it names the current one.
type Reference struct {
	ARN     string `json:"arn"`
	Version string `json:"version"`
}

// Store returns a secret's text and version.
type Store func(context.Context, Reference) (text, version string, err error)

// Manifest holds all that is public, and names the exact version of each secret that goes with it.
// Terraform writes it last, so a node never mixes the halves of two applies.
type Manifest struct {
	Version string `json:"-"`

	Format int             `json:"format"`
	Spec   json.RawMessage `json:"spec"`
	Trust  spec.Trust      `json:"trust"`
	CA     string          `json:"ca"`
	Nodes  map[string]struct {
		Certificate string    `json:"certificate"`
		Keys        Reference `json:"keys"`
	} `json:"nodes"`
	Internal Reference            `json:"internal"`
	Given    Reference            `json:"given"`
	Roles    map[string]Reference `json:"roles"`
}

// Delivery is one node's checked share of a manifest.
type Delivery struct {
	Config               spec.Config
	Secrets              []byte
	HostKey, PostgresKey string
}

// Manifest reads the current one.
func (s Store) Manifest(ctx context.Context, arn string) (Manifest, error) {
	text, version, err := s(ctx, Reference{ARN: arn})
	if err != nil {
		return Manifest{}, err
	}
	manifest := Manifest{Version: version}
	unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
	if err == nil {
		err = json.NewDecoder(unpacked).Decode(&manifest)
	}
	if manifest.Format > format {
		return Manifest{}, fmt.Errorf("the manifest has format %d, and this node reads up to %d: use a newer image", manifest.Format, format)
	} else if err != nil {
		return Manifest{}, fmt.Errorf("%s is not what Terraform wrote: %w", arn, err)
	}
	return manifest, nil
}

// Delivery reads the secrets that the manifest names for one node.
func (s Store) Delivery(ctx context.Context, m Manifest, self string) (Delivery, error) {
	node, listed := m.Nodes[self]
	if !listed {
		return Delivery{}, fmt.Errorf("the manifest does not list this node, %q", self)
	}
	var keys struct {
		TLS string `json:"tls_key"`
		SSH string `json:"ssh_key"`
	}
	var internal struct {
		Repmgr string `json:"repmgr"`
		Pooler string `json:"pooler"`
		SSH    string `json:"ssh_key"`
	}
	secrets := spec.Secrets{Format: spec.Format, Roles: map[string]string{}}
	err := errors.Join(
		s.decode(ctx, node.Keys, &keys), s.decode(ctx, m.Internal, &internal), s.decode(ctx, m.Given, &secrets.Given),
	)
	if err != nil {
		return Delivery{}, err
	}
	for role, password := range m.Roles {
		if secrets.Roles[role], _, err = s(ctx, password); err != nil {
			return Delivery{}, err
		}
	}
	secrets.Internal.Repmgr, secrets.Internal.Pooler = internal.Repmgr, internal.Pooler
	secrets.TLS.CA, secrets.TLS.Certificate, secrets.TLS.Key = m.CA, node.Certificate, keys.TLS

	document, err := json.Marshal(secrets)
	if err != nil {
		return Delivery{}, err
	}
	config, err := spec.Parse(self, m.Spec, document)
	return Delivery{Config: config, Secrets: document, HostKey: keys.SSH, PostgresKey: internal.SSH}, err
}

func (s Store) decode(ctx context.Context, secret Reference, into any) error {
	text, _, err := s(ctx, secret)
	if err != nil {
		return err
	}
	if json.Unmarshal([]byte(text), into) != nil { // the error would quote the secret
		return fmt.Errorf("%s is not what Terraform wrote", secret.ARN)
	}
	return nil
}
