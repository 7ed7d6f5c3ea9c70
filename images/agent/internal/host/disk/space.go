package disk

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// Shares of a data disk. Crowded leaves the WAL its eighth, and the agent reports a disk that is Full.
const (
	Crowded = 0.85
	Full    = 0.9
)

// Used returns the share of the file system that an ordinary user can no longer fill.
func Used(path string) (float64, error) { return UsedWith(path, 0) }

// UsedWith is what Used would be after that many more bytes.
func UsedWith(path string, more int64) (float64, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	used := stat.Blocks - stat.Bfree
	return (float64(used) + float64(more)/float64(stat.Bsize)) / float64(used+stat.Bavail), nil
}

// CheckFreeSpace refuses more on the file system of path.
func CheckFreeSpace(path string) error {
	if used, _ := Used(path); used > Crowded {
		return fmt.Errorf("%s has too little free space for this: its disk is over %.0f %% full", path, Crowded*100)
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
