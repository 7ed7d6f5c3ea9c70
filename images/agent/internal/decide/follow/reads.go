package follow

import (
	"slices"
	"time"

	"pgkeel/agent/internal/model/report"
)

// readLag lets a node go on serving that has yet to fetch the segment which another has just replayed.
const readLag = 150 * time.Second

// promotable reports whether the node runs on a copy of the source.
func promotable(node report.NodeStatus) bool {
	return node.Follows() && node.Busy == "" && node.Server.Phase == report.Running && node.Server.Standby && unusable(node) == ""
}

// Readers are the nodes that are fit for reads. One that is to be drained stays while no other is.
func (v View) Readers() []string {
	up := slices.DeleteFunc(v.Spec.DataNodes(), func(name string) bool {
		return !promotable(v.Statuses[name]) || v.Statuses[name].Following.Elected
	})
	var newest time.Time
	for _, name := range up {
		if last := v.Statuses[name].Following.LastCommit; last.After(newest) {
			newest = last
		}
	}
	up = slices.DeleteFunc(up, func(name string) bool { return newest.Sub(v.Statuses[name].Following.LastCommit) > readLag })
	if staying := slices.DeleteFunc(slices.Clone(up), func(name string) bool { return v.Statuses[name].Draining }); len(staying) > 0 {
		return staying
	}
	return up
}

// Drained reports whether the node's machine can go, and leave reads served.
func (v View) Drained(name string) bool {
	readers := v.Readers()
	return v.Statuses[name].Draining && len(readers) > 0 && !slices.Contains(readers, name) && v.Vote() == ""
}
