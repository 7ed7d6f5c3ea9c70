package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/systemd"
)

// GrowDisk has a virtual machine's file system follow its device. A container's is grown while it is off.
func GrowDisk(ctx context.Context, gigabytes int) error {
	name, err := os.ReadFile(paths.DataDevice)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	device, err := os.Open(strings.TrimSpace(string(name)))
	if err != nil {
		return err
	}
	defer device.Close()
	size, err := device.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if size>>30 < int64(gigabytes) {
		return fmt.Errorf("the data disk has %d GB, and has not yet grown to %d", size>>30, gigabytes)
	}
	return systemd.Unit("pgkeel-data-disk.service").Reload(ctx)
}
