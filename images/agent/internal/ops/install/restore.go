package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/specfile"
	"pgkeel/agent/internal/host/systemd"
	"pgkeel/agent/internal/model/spec"
)

// Check returns an error if the node's configuration cannot be read, or is not that of its last delivery.
func Check() error {
	current, err := specfile.Load()
	kept, keptErr := Kept()
	if err := errors.Join(err, keptErr); err != nil || kept.Pushed.IsZero() {
		return err
	}
	if !yields(current, kept.Spec, kept.Secrets) {
		return fmt.Errorf("the files in %s differ from %s: run `terraform apply`", filepath.Dir(paths.Spec), paths.Delivery)
	}
	return nil
}

func yields(want spec.Config, specText, secrets []byte) bool {
	found, err := spec.Parse(want.Self, specText, secrets)
	return err == nil && reflect.DeepEqual(found, want)
}

// Restore mends the node's name from its host name, and its spec and secrets from its last delivery.
// A damaged delivery is set aside. fromPeers returns theirs, which decides between two that can both be read.
func Restore(ctx context.Context, fromPeers func(spec.Config) spec.Delivery) error {
	if Check() == nil {
		return nil
	}
	self, renamed, err := restoreName()
	if err != nil {
		return err
	}
	current, currentErr := specfile.Load()
	kept, keptErr := Kept()
	delivered, parseErr := spec.Parse(self, kept.Spec, kept.Secrets)
	if keptErr == nil && parseErr == nil && currentErr == nil && current.Digest() != delivered.Digest() {
		theirs, _ := fromPeers(current).WithCertificate(current.Secrets.TLS.Certificate, current.Secrets.TLS.Key) // none decides nothing
		if yields(current, theirs.Spec, theirs.Secrets) {
			keptErr = errors.New("neither this node nor its peers have that configuration")
		}
	}

	switch why := cmp.Or(keptErr, parseErr); {
	case why != nil && currentErr != nil:
		return nil //nolint:nilerr // nothing here tells which is right, and on AWS the fetch that follows mends both
	case why != nil:
		err = disk.SetAside(paths.Delivery, fmt.Errorf("%s cannot be used: %w", paths.Delivery, why))
	case currentErr != nil || !reflect.DeepEqual(current, delivered):
		if err := SetAsideUnlike(delivered, kept.Spec, kept.Secrets); err != nil {
			return err
		}
		return Configuration(ctx, kept.Spec, kept.Secrets)
	}
	if err != nil || !renamed {
		return err
	}
	return systemd.Unit("pgkeel.service").Restart(ctx)
}

// SetAsideUnlike sets the node's spec or secrets aside, if they are not the sound ones that are given.
func SetAsideUnlike(want spec.Config, specText, secrets []byte) (err error) {
	if found, _ := disk.ReadFile(paths.Spec); !yields(want, found, secrets) {
		err = disk.SetAside(paths.Spec, fmt.Errorf("%s is not what was delivered", paths.Spec))
	}
	if found, _ := disk.ReadFile(paths.Secrets); !yields(want, specText, found) {
		err = errors.Join(err, disk.SetAside(paths.Secrets, fmt.Errorf("%s is not what was delivered", paths.Secrets)))
	}
	return err
}

var nodeName = regexp.MustCompile(`^(witness|pg\d+)$`)

// restoreName relies on cloud-init, which gives a machine the name of its node.
func restoreName() (self string, restored bool, err error) {
	text, _ := disk.ReadFile(paths.NodeName)
	self = strings.TrimSpace(string(text))
	host, err := os.Hostname()
	if err != nil || self == host || !nodeName.MatchString(host) {
		return self, false, err
	}
	if err := disk.SetAside(paths.NodeName, fmt.Errorf("%s does not name this host", paths.NodeName)); err != nil {
		return self, false, err
	}
	return host, true, replace(filepath.Dir(paths.NodeName), file{name: filepath.Base(paths.NodeName), content: host + "\n", mode: 0o644})
}
