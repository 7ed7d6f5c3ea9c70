package disk

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// Used returns the share of the file system that an ordinary user can no longer fill.
func Used(path string) (float64, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	used := stat.Blocks - stat.Bfree
	return float64(used) / float64(used+stat.Bavail), nil
}

// CheckFreeSpace refuses more on the file system of path. Its limit leaves the WAL its eighth of a data
// disk, and is below the share at which the agent calls that full.
func CheckFreeSpace(path string) error {
	const limit = 0.85
	if used, _ := Used(path); used > limit {
		return fmt.Errorf("%s has too little free space for this: its disk is over %.0f %% full", path, limit*100)
	}
	return nil
}

// WhileSpaceLasts ends work that fills the file system of path, before the database would feel that.
func WhileSpaceLasts(ctx context.Context, path string, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	full := make(chan error, 1)
	go func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			if err := CheckFreeSpace(path); err != nil {
				full <- err
				cancel()
			}
		}
	}()
	err := work(ctx)
	if err != nil && len(full) > 0 {
		return <-full
	}
	return err
}
