package postgres

import (
	"context"
	"fmt"
	"maps"
	"os"
	"strconv"
	"time"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/paths"
)

// A standby refuses to run with less of these than the primary had when it wrote the WAL. The control
// file tells how much that is, under these labels.
var limitLabels = map[string]string{
	"max_connections":           "max_connections setting",
	"max_worker_processes":      "max_worker_processes setting",
	"max_wal_senders":           "max_wal_senders setting",
	"max_prepared_transactions": "max_prepared_xacts setting",
	"max_locks_per_transaction": "max_locks_per_xact setting",
}

// floor is the least that a standby may be started with. A primary has none.
type floor struct {
	limits map[string]int
	// moved is set until the limits have been rendered.
	moved bool
	// read and version say when the control file was last read, and when it had been written.
	read, version time.Time
}

func (f *floor) set(control map[string]string, standby bool) {
	limits := map[string]int{}
	for name, label := range limitLabels {
		if value, err := strconv.Atoi(control[label]); err == nil && standby {
			limits[name] = value
		}
	}
	f.moved, f.limits = f.moved || !maps.Equal(limits, f.limits), limits
}

// follow keeps up with a running server. Under load its control file changes all the time, and
// reading it takes a process.
func (f *floor) follow(ctx context.Context, standby bool) error {
	if !standby {
		f.set(nil, false)
		return nil
	}
	file, err := os.Stat(paths.Data + "/global/pg_control")
	if err != nil || file.ModTime().Equal(f.version) || time.Since(f.read) < time.Second {
		return err
	}
	control, err := readControl(ctx)
	if err == nil {
		f.set(control, true)
		f.read, f.version = time.Now(), file.ModTime()
	}
	return err
}

// raise lifts the settings to the floor, and reports whether it had to.
func (f *floor) raise(settings conf.Settings) (raised bool) {
	for name, least := range f.limits {
		if below(settings[name], least) {
			settings[name], raised = least, true
		}
	}
	f.moved = false
	return raised
}

func below(setting any, least int) bool {
	value, err := strconv.Atoi(fmt.Sprint(setting))
	return err == nil && value < least
}
