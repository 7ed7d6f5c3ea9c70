package install

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/program"
	"pgkeel/agent/internal/model/spec"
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

// Kept returns the node's last delivery, or the zero value if there was none.
func Kept() (d Delivery, err error) {
	document, err := os.ReadFile(paths.Delivery)
	if errors.Is(err, os.ErrNotExist) {
		return d, nil
	} else if err != nil {
		return d, err
	}
	err = json.Unmarshal(document, &d)
	return d, err
}

// Keep stores the delivery, and installs its trust.
func (d Delivery) Keep(ctx context.Context) error {
	if err := SSH(ctx, d.Trust, "", d.PostgresKey); err != nil {
		return err
	}
	_, postgres, err := program.Postgres()
	if err != nil {
		return err
	}
	document, err := json.Marshal(d)
	if err != nil {
		return err
	}
	return replace(filepath.Dir(paths.Delivery), file{name: filepath.Base(paths.Delivery), content: string(document), mode: 0o640, gid: postgres})
}

// WithCertificate swaps the one part of a delivery that differs from node to node.
func (d Delivery) WithCertificate(certificate, key string) (Delivery, error) {
	var secrets spec.Secrets
	err := json.Unmarshal(d.Secrets, &secrets)
	if err == nil {
		secrets.TLS.Certificate, secrets.TLS.Key = certificate, key
		d.Secrets, err = json.Marshal(secrets)
	}
	return d, err
}

// Lock keeps a push and a fetch apart, until the process ends.
func Lock() error {
	dir, err := unix.Open(filepath.Dir(paths.Spec), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return unix.Flock(dir, unix.LOCK_EX)
}
