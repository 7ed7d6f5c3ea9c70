// Package process asks the kernel which processes are suspended, and which are at work.
package process

import (
	"os"
	"path"
	"strconv"
	"strings"
)

// Process is one that a signal has suspended.
type Process struct {
	PID, Parent int
	// Unit is the systemd unit that it belongs to.
	Unit string
	// Title is its command line, which PostgreSQL replaces with the process's job.
	Title string
}

// Suspended lists those in state T. Neither a busy process, nor one that waits for a disk or a debugger, is in it.
func Suspended() (found []Process, err error) {
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, notANumber := strconv.Atoi(entry.Name())
		if notANumber != nil {
			continue
		}
		read := func(file string) string {
			content, _ := os.ReadFile("/proc/" + entry.Name() + "/" + file) // it may have ended meanwhile
			return strings.TrimSpace(strings.ReplaceAll(string(content), "\x00", " "))
		}
		// The name before the state may hold any character.
		stat := read("stat")
		if fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:]); len(fields) > 1 && fields[0] == "T" {
			parent, _ := strconv.Atoi(fields[1]) // the kernel writes a number
			found = append(found, Process{PID: pid, Parent: parent, Unit: path.Base(read("cgroup")), Title: read("cmdline")})
		}
	}
	return found, err
}
