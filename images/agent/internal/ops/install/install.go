// Package install puts on a node, as root, what the platform delivers.
package install

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/program"
	"pgkeel/agent/internal/host/systemd"
	"pgkeel/agent/internal/model/spec"
)

// Configuration restarts the agent, which then renders everything anew. No server restarts with it.
func Configuration(ctx context.Context, spec, secrets []byte) error {
	_, postgres, err := program.Postgres()
	if err != nil {
		return err
	}
	// The secrets go last, since systemd starts the agent once they exist.
	err = replace(filepath.Dir(paths.Spec),
		file{name: filepath.Base(paths.Spec), content: string(spec), mode: 0o644},
		file{name: filepath.Base(paths.Secrets), content: string(secrets), mode: 0o640, gid: postgres},
	)
	if err != nil {
		return err
	}
	return systemd.Unit("pgkeel.service").Restart(ctx)
}

// SSH installs the trust, the key with which postgres logs in to the others, and the node's host key
// unless that is empty.
func SSH(ctx context.Context, trust spec.Trust, hostKey, postgresKey string) error {
	uid, gid, err := program.Postgres()
	if err != nil {
		return err
	}
	if trust.Hosts == "" || postgresKey == "" {
		return errors.New("the delivery lacks the nodes' trust")
	}
	err = errors.Join(
		replace("/etc",
			file{name: "hosts", content: trust.Hosts, mode: 0o644},
			file{name: "ssh/ssh_known_hosts", content: trust.KnownHosts, mode: 0o644},
		),
		replace("/var/lib/postgresql",
			file{name: ".ssh/authorized_keys", content: trust.AuthorizedKeys, mode: 0o600, uid: uid, gid: gid},
			file{name: ".ssh/id_ed25519", content: postgresKey, mode: 0o600, uid: uid, gid: gid},
		),
	)
	if err != nil || hostKey == "" {
		return err
	}
	// cloud-init made a host key of its own, whose public half would no longer match.
	if err := os.Remove("/etc/ssh/ssh_host_ed25519_key.pub"); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := replace("/etc/ssh", file{name: "ssh_host_ed25519_key", content: hostKey, mode: 0o600}); err != nil {
		return err
	}
	return systemd.Unit("ssh.service").Reload(ctx)
}

type file struct {
	name, content string
	mode          os.FileMode
	uid, gid      int
}

// replace is atomic and durable for each file. No link leads it out of dir, which postgres may own.
func replace(dir string, files ...file) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, f := range files {
		if err := f.writeUnder(root); err != nil {
			return fmt.Errorf("installing %s: %w", filepath.Join(dir, f.name), err)
		}
	}
	return nil
}

func (f file) writeUnder(root *os.Root) error {
	parent := filepath.Dir(f.name)
	if root.Mkdir(parent, 0o700) == nil {
		if err := root.Lchown(parent, f.uid, f.gid); err != nil {
			return err
		}
	}
	pending := f.name + "." + rand.Text()
	out, err := root.OpenFile(pending, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer root.Remove(pending) //nolint:errcheck // gone after the rename, and adds nothing to a failure
	_, err = out.WriteString(f.content)
	if err = errors.Join(err, out.Chown(f.uid, f.gid), out.Chmod(f.mode), out.Sync(), out.Close()); err != nil {
		return err
	}
	if err := root.Rename(pending, f.name); err != nil {
		return err
	}
	return disk.SyncDir(filepath.Join(root.Name(), parent))
}
