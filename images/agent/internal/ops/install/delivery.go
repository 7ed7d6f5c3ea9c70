package install

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/program"
	"pgkeel/agent/internal/model/spec"
)

// Kept returns the node's last delivery, or the zero value if there was none.
func Kept() (d spec.Delivery, err error) {
	document, err := os.ReadFile(paths.Delivery)
	if errors.Is(err, os.ErrNotExist) {
		return d, nil
	} else if err != nil {
		return d, err
	}
	if err = json.Unmarshal(document, &d); err == nil && d.Pushed.IsZero() {
		err = errors.New(paths.Delivery + " has no time")
	}
	return d, err
}

// Keep stores the delivery, and installs its trust.
func Keep(ctx context.Context, d spec.Delivery) error {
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

// Lock keeps a push and a fetch apart, until the process ends.
func Lock() error {
	dir, err := unix.Open(filepath.Dir(paths.Spec), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return unix.Flock(dir, unix.LOCK_EX)
}
