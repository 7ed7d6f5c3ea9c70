package status

import (
	"fmt"

	"pgkeel/agent/internal/decide"
)

// forceRisks says what a forced promotion of the viewing node may cost.
func forceRisks(v decide.View) []string {
	rec := v.State.Record
	end := v.EndOfWAL(v.Name)
	risks := []string{fmt.Sprintf("%s has WAL up to %s. Every later commit is lost, acknowledged or not.", v.Name, end)}
	if v.State.Unusable != "" {
		risks = append(risks, fmt.Sprintf("%s %s. Its tables may hold changes from past the end of its WAL: prefer a standby, or a restore.", v.Name, v.State.Unusable))
	}
	if !rec.Member(v.Name) && rec.Primary != v.Name {
		risks = append(risks, fmt.Sprintf("%s is not in the sync set, so %s has probably acknowledged commits without it.", v.Name, rec.Primary))
	}
	for _, name := range v.Spec.DataNodes() {
		switch node, answers := v.ReportOf(name); {
		case !answers && name == rec.Primary:
			risks = append(risks, name+" does not answer. If it still runs and clients reach it, there will be two primaries: power it off first.")
		case !answers:
			risks = append(risks, name+" does not answer, and may hold commits that this node lacks.")
		case node.HasCompleteCopy() && v.EndOfWAL(name).Compare(end) > 0:
			risks = append(risks, fmt.Sprintf("%s is further, at %s: promoting that node instead loses less.", name, v.EndOfWAL(name)))
		}
	}
	return append(risks, "The other data nodes are cloned again. Each keeps its present data beside the clone, and needs the room for that.")
}
