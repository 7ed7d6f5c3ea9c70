package process

import (
	"maps"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
)

// Family is the children that a process had at one moment, and whatever they start.
// Later children are left out: a postmaster that shuts down still forks one to refuse each login.
type Family struct {
	children []int
	// transferred has the bytes that each member had read and written at the last look.
	transferred map[int]uint64
	// sleeps has how often each had given up the processor by then.
	sleeps map[int]uint64
}

// ChildrenOf takes the present children of that process.
func ChildrenOf(parent int) *Family {
	var f Family
	for _, child := range byParent()[parent] {
		f.children = append(f.children, child.PID)
	}
	return &f
}

// Works reports whether a member waits for a disk, or has read, written, begun, ended or run without a rest since the
// last look. To be runnable is not enough: on a busy machine, so is a process that only polls.
func (f *Family) Works() bool {
	busy, transferred, sleeps := false, map[int]uint64{}, map[int]uint64{}
	for _, member := range f.members() {
		// It may have ended meanwhile.
		io, _ := member.IO()
		status, _ := member.NewStatus()
		transferred[member.PID], sleeps[member.PID] = io.RChar+io.WChar, status.VoluntaryCtxtSwitches
		busy = busy || member.state == "D" || member.state == "R" && sleeps[member.PID] == f.sleeps[member.PID]
	}
	moved := !maps.Equal(transferred, f.transferred)
	f.transferred, f.sleeps = transferred, sleeps
	return busy || moved
}

// Titles lists the command lines of the members that are left.
func (f *Family) Titles() (titles []string) {
	for _, member := range f.members() {
		words, _ := member.CmdLine() // it may have ended meanwhile
		titles = append(titles, strings.TrimSpace(strings.Join(words, " ")))
	}
	return titles
}

func (f *Family) members() (members []entry) {
	all := byParent()
	for _, siblings := range all {
		for _, p := range siblings {
			if slices.Contains(f.children, p.PID) {
				members = append(members, p)
			}
		}
	}
	for i := 0; i < len(members); i++ {
		members = append(members, all[members[i].PID]...)
	}
	return members
}

type entry struct {
	procfs.Proc
	state string
}

func byParent() map[int][]entry {
	found := map[int][]entry{}
	all, _ := procfs.AllProcs() // /proc is always there
	for _, p := range all {
		if stat, err := p.Stat(); err == nil {
			found[stat.PPID] = append(found[stat.PPID], entry{p, stat.State})
		}
	}
	return found
}
