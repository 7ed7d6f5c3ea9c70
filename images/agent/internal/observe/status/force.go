package status

import (
	"fmt"

	"pgkeel/agent/internal/decide"
)

// forceRisks says what a forced promotion of the viewing node may cost.
func forceRisks(v decide.View) []string {
	rec := v.State.Record
	risks := []string{fmt.Sprintf("%s has WAL up to %s on timeline %d. Every later commit is lost, acknowledged or not.",
		v.Name, v.Server.Flushed, v.Server.Log.Timeline)}
	if !rec.Member(v.Name) {
		risks = append(risks, fmt.Sprintf("%s is not in the sync set, so %s has probably acknowledged commits without it.", v.Name, rec.Primary))
	}
	for _, name := range v.Spec.DataNodes() {
		switch node, answers := v.ReportOf(name); {
		case !answers && name == rec.Primary:
			risks = append(risks, name+" does not answer. If it still runs and clients reach it, there will be two primaries: power it off first.")
		case !answers:
			risks = append(risks, name+" does not answer, and may hold commits that this node lacks.")
		case node.HasCompleteCopy() && node.Server.Position().Compare(v.Server.Position()) > 0:
			risks = append(risks, fmt.Sprintf("%s is further, at %s: promoting that node instead loses less.", name, node.Server.Flushed))
		}
	}
	return append(risks, "The other data nodes are cloned again, which erases what only they hold. Copy their disks first if you want it.")
}
