package systemd

import (
	"context"
	"os"
	"path/filepath"
	"sync"
)

// started has the units that this process has started, and has not stopped since.
var started sync.Map

// Started reports whether this process has left the unit running.
func (u Unit) Started() bool {
	_, found := started.Load(u)
	return found
}

// Stopped returns those of the units that do not run, and that systemd is not about to start.
// It has none while the machine shuts down.
func Stopped(ctx context.Context, units []Unit) (stopped []Unit, err error) {
	conn, err := connect()
	if err != nil {
		return nil, err
	}
	var names []string
	for _, unit := range units {
		names = append(names, string(unit))
	}
	states, err := conn.ListUnitsByNamesContext(ctx, names)
	for _, state := range states {
		if state.JobId == 0 && (state.ActiveState == "inactive" || state.ActiveState == "failed") {
			stopped = append(stopped, Unit(state.Name))
		}
	}
	if len(stopped) > 0 {
		if system, err := conn.SystemStateContext(ctx); err != nil || system.Value.Value() == "stopping" {
			return nil, err
		}
	}
	return stopped, err
}

// Frozen returns pgkeel's units that `systemctl freeze` holds. Their processes look asleep.
func Frozen() (frozen []Unit) {
	for _, slice := range []string{"system.slice", "system.slice/system-pgkeel*.slice"} {
		files, _ := filepath.Glob("/sys/fs/cgroup/" + slice + "/pgkeel-*.service/cgroup.freeze") // the pattern is well formed
		for _, file := range files {
			if content, err := os.ReadFile(file); err == nil && string(content) == "1\n" {
				frozen = append(frozen, Unit(filepath.Base(filepath.Dir(file))))
			}
		}
	}
	return frozen
}
