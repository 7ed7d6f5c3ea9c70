// Package repair fixes what package verify has found, and keeps the damaged files.
package repair

import (
	"fmt"
	"slices"
	"strings"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/observe/status"
	"pgkeel/agent/internal/ops/verify"
	"pgkeel/agent/internal/service/postgres/page"
)

// TakeOver is the step in which its node becomes the primary. Every other is an order to an agent.
const TakeOver action.Name = "take over"

// mostPatches bounds an order, which is held in memory. A disk that bad is better cloned.
const mostPatches = 1000

// Step is one part of a repair.
type Step struct {
	Node string
	Do   action.Name
}

type planner struct {
	status  status.Status
	reports map[string]verify.Report
}

// Plan returns the steps that leave no damage on the nodes that were checked, or refuses as a whole.
func Plan(cluster spec.Spec, now status.Status, reports []verify.Report) ([]Step, error) {
	p := planner{now, map[string]verify.Report{}}
	for _, report := range reports {
		p.reports[report.Node] = report
	}
	damaged := slices.DeleteFunc(cluster.Copies(), func(name string) bool { return len(p.reports[name].Damage) == 0 })

	// The witness goes first, since every other step needs its record.
	var steps []Step
	if witness := cluster.Witness(); len(p.reports[witness].Damage) > 0 {
		for _, name := range cluster.DataNodes() {
			if now.StateOf(name) == status.Unreachable {
				return nil, fmt.Errorf("the witness's record is restored from all data nodes, and %s does not answer: bring it back first", name)
			}
		}
		steps = append(steps, Step{witness, action.Reinitialize})
	}

	source := now.Primary
	if slices.Contains(damaged, source) {
		if source = p.successor(); source == "" {
			return nil, p.refusal(now.Primary)
		}
		if slices.Contains(damaged, source) {
			steps = append(steps, Step{source, action.RepairPages})
		}
		steps = append(steps, Step{source, TakeOver})
	}
	// No node gets its turn to stop while another is down, so those that are down go first.
	var down, up []Step
	for _, name := range damaged {
		switch {
		case name == source:
		case p.patchable(name):
			up = append(up, Step{name, action.RepairPages})
		case p.reports[source].Unchecked != "" || p.wouldZero(name):
			return nil, p.refusal(name)
		case p.runs(name):
			up = append(up, Step{name, action.Clone})
		default:
			down = append(down, Step{name, action.Clone})
		}
	}
	return slices.Concat(steps, down, up), nil
}

func (p planner) runs(name string) bool {
	state := p.status.StateOf(name)
	return state == status.Serving || state == status.Streaming
}

// successor is a standby that is clean, or else one that can be made so. It is empty if there is none.
func (p planner) successor() string {
	for _, fit := range []func(string) bool{func(name string) bool { return p.reports[name].Clean() }, p.patchable} {
		for _, name := range p.status.Sync {
			if p.runs(name) && fit(name) {
				return name
			}
		}
	}
	return ""
}

// patchable reports whether single pages can make the node clean. It must run, to show by its WAL that they fit.
func (p planner) patchable(name string) bool {
	report, count := p.reports[name], 0
	for _, damage := range report.Damage {
		count += len(damage.Blocks)
		if damage.More > 0 || slices.ContainsFunc(damage.Blocks, func(block verify.Block) bool {
			// What is left of such a file cannot be copied, or may lack more than this block.
			return block.Donor == "" || block.Flaw == page.Unreadable || block.Flaw == page.Short
		}) {
			return false
		}
	}
	return report.Unchecked == "" && p.runs(name) && count <= mostPatches
}

// wouldZero reports whether a clone might put zeros, which pass for clean, in the place of a damaged page.
func (p planner) wouldZero(name string) bool {
	return slices.ContainsFunc(p.reports[name].Damage, func(damage verify.Damage) bool {
		return slices.ContainsFunc(damage.Blocks, func(block verify.Block) bool { return block.Donor == "" && block.ZerosElsewhere })
	})
}

func (p planner) refusal(name string) error {
	var reasons []string
	for _, damage := range p.reports[name].Damage {
		if i := slices.IndexFunc(damage.Blocks, func(block verify.Block) bool { return block.Donor == "" }); i >= 0 && len(reasons) < 3 {
			reasons = append(reasons, fmt.Sprintf("%s: no clean copy was found of %s.", name, damage.Describe(damage.Blocks[i])))
		}
	}
	if len(reasons) == 0 {
		reasons = append(reasons, name+" is damaged, and no node that is known to be clean can stand in for it.")
	}
	for _, node := range p.status.Nodes {
		if node.Role != "witness" && node.Role != status.Replica && node.Name != name && (!p.runs(node.Name) || p.reports[node.Name].Unchecked != "") {
			reasons = append(reasons, node.Name+" may have a clean copy: bring it back, and try again.")
		}
	}
	return fmt.Errorf("nothing was changed.\n%s\n%s", strings.Join(reasons, "\n"),
		"Without a clean copy, rebuild an index with REINDEX, and take a table from the backup with restore_from: see docs/backups.md")
}
