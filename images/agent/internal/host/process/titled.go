package process

import "strings"

// ChildrenTitled returns the ids of those children of a process whose command line matches.
func ChildrenTitled(parent int, matches func(title string) bool) (pids []int) {
	for _, child := range byParent()[parent] {
		words, _ := child.CmdLine() // it may have ended meanwhile
		if matches(strings.Join(words, " ")) {
			pids = append(pids, child.PID)
		}
	}
	return pids
}
