package replay

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// cpuTime is exact, where /proc counts in steps of 10 ms.
func cpuTime(pid int) (time.Duration, error) {
	const shift, scheduler = 3, 2 // as clock_getcpuclockid(3) names a process's clock
	var used unix.Timespec
	err := unix.ClockGettime(int32(^pid<<shift|scheduler), &used)
	return time.Duration(used.Nano()), err
}

// localPorts lists those of a process's TCP connections.
func localPorts(pid int) ([]int, error) {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // the pattern is valid
	open := map[string]bool{}
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor) // it may have been closed since
		open[target] = true
	}
	table, err := os.ReadFile("/proc/net/tcp")
	if err != nil {
		return nil, err
	}
	const address, inode = 1, 9
	var ports []int
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > inode && open["socket:["+fields[inode]+"]"] {
			_, digits, _ := strings.Cut(fields[address], ":")
			port, err := strconv.ParseUint(digits, 16, 16)
			if err != nil {
				return nil, err
			}
			ports = append(ports, int(port))
		}
	}
	return ports, nil
}
