// Package status sums the nodes' statuses up for operators and scripts.
package status

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/decide/follow"
	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/alert"
	"pgkeel/agent/internal/model/job"
	"pgkeel/agent/internal/model/report"
)

// Status is the output of `pgkeel status --json`. Its field names are public.
type Status struct {
	Cluster string `json:"cluster"`
	Healthy bool   `json:"healthy"`
	// Writable is set while the primary takes clients and can acknowledge their commits.
	Writable bool     `json:"writable"`
	Epoch    uint64   `json:"epoch"`
	Primary  string   `json:"primary"`
	Sync     []string `json:"sync"`
	Paused   bool     `json:"paused"`
	Nodes    []Node   `json:"nodes"`
	Problems []string `json:"problems"`
	// Warnings do not make the cluster unhealthy.
	Warnings []string      `json:"warnings"`
	Alerts   []alert.Alert `json:"alerts"`
	// Jobs has the last run of each job that has had one.
	Jobs map[job.Name]job.Outcome `json:"jobs"`
	// Slots are the replication slots that users have made.
	Slots []report.Slot `json:"slots"`
	// Imports are the databases of import_from.
	Imports []report.Import `json:"imports"`
	// Following is set in a standby cluster, until its cutover.
	Following *Following `json:"following,omitempty"`
}

// Node is one row of the table. LagBytes is null where it is unknown or means nothing.
type Node struct {
	Name     string  `json:"name"`
	Address  string  `json:"address"`
	Role     string  `json:"role"`
	State    string  `json:"state"`
	LagBytes *uint64 `json:"lag_bytes"`
}

// Report is a Status, with what the other commands need besides.
type Report struct {
	Status
	// AtFault are the nodes whose logs explain the problems.
	AtFault []string
	// Faults are the problems that come from work that keeps failing.
	Faults []string
	// Obstacles are what the cluster cannot get past by itself.
	Obstacles []string
	// SwitchoverTo is the target of a switchover under way.
	SwitchoverTo string `json:"Handover"`
	// Progress says how far a restore has come, on the node ProgressOf or else on the primary.
	Progress, ProgressOf string
	// Abandoned says why the last switchover was called off.
	Abandoned string
	// ForceRisks say what a forced promotion of this node may cost.
	ForceRisks []string
}

// The states that commands wait for.
const (
	Serving     = "serving"
	Streaming   = "streaming"
	Ready       = "ready"
	Cloning     = "cloning"
	Unreachable = "unreachable"
	Drained     = "drained"
)

// Replica is the role of a read replica.
const Replica = "replica"

// StateOf returns the state of the node with that name.
func (s Status) StateOf(name string) string {
	for _, node := range s.Nodes {
		if node.Name == name {
			return node.State
		}
	}
	return ""
}

// Spares reports whether the cluster is whole apart from that node.
func (s Status) Spares(name string) bool {
	return s.Following != nil || s.Writable && !slices.ContainsFunc(s.Nodes, func(node Node) bool {
		return node.Name != name && node.Role == "standby" && (node.State != Streaming || !slices.Contains(s.Sync, node.Name))
	})
}

// Summarize takes one node's view, and the statuses of the nodes in it.
func Summarize(v decide.View, statuses report.NodeStatuses) Report {
	if statuses[v.Name].Follows() {
		return summarizeFollowing(follow.View{Spec: v.Spec, Name: v.Name, Statuses: statuses})
	}
	rec := v.State.Record
	primary := statuses[rec.Primary]
	r := Report{SwitchoverTo: rec.SwitchoverTo, Abandoned: rec.Abandoned, Progress: primary.Progress, ForceRisks: forceRisks(v), Obstacles: Obstacles(v, statuses), Status: Status{
		Cluster: v.Spec.Name, Epoch: rec.Epoch, Primary: rec.Primary, Paused: v.Paused(),
		Sync: append([]string{}, rec.Sync...), Problems: []string{}, Warnings: []string{}, Jobs: statuses.Jobs(), Slots: []report.Slot{},
		Imports: append([]report.Import{}, primary.Imports...),
	}}

	for _, name := range v.Spec.Names() {
		reported, answers := statuses[name]
		node := Node{Name: name, Address: v.Spec.Nodes[name].Address, Role: role(v, name), State: Unreachable}
		if v.Drained(name) {
			node.State = Drained
		} else if answers {
			node.State = state(v, node.Role, reported, primary.Server.Senders[name])
		}
		if sender, ok := primary.Server.Senders[name]; ok && answers {
			node.LagBytes = new(sender.Replayed.Behind(primary.Server.Flushed))
		}
		r.Nodes = append(r.Nodes, node)
		r.Writable = r.Writable || node.State == Serving && acknowledges(primary)

		if problems := nodeProblems(node, reported, statuses[v.Name].Digest); len(problems) > 0 {
			r.Problems, r.AtFault = append(r.Problems, problems...), append(r.AtFault, name)
		}
		r.Faults = append(r.Faults, reported.Faults...)
		if node.State == Streaming && !slices.Contains(primary.FitForReads, name) {
			r.Warnings = append(r.Warnings, behindWarning(node))
		}
		r.Slots = append(r.Slots, reported.Slots...)
		for _, warning := range reported.Warnings {
			r.Warnings = append(r.Warnings, name+": "+warning)
		}
	}
	r.Alerts = alerts(v, statuses, r.Status)
	r.Problems = append(r.Problems, clusterProblems(v, r.Status)...)
	r.Healthy = len(r.Problems) == 0
	if rec.Exists() && v.Spec.InWitnessZone(rec.Primary) {
		r.Warnings = append(r.Warnings, fmt.Sprintf("The primary shares zone %s with the witness; losing that zone blocks failover.", v.Spec.Nodes[rec.Primary].Zone))
	}
	return r
}

func behindWarning(node Node) string {
	if node.Role == Replica {
		return node.Name + " is behind in replay: it serves no reads."
	}
	return node.Name + " is behind in replay: it serves no reads, and would be slow to take over."
}

func role(v decide.View, name string) string {
	switch {
	case name == v.Spec.Witness():
		return "witness"
	case name == v.State.Record.Primary:
		return "primary"
	case v.Spec.IsReplica(name):
		return Replica
	default:
		return "standby"
	}
}

var busyStates = map[action.Name]string{
	action.Initialize: "initializing", action.Clone: Cloning, action.Rewind: "rewinding",
	action.Promote: "promoting", action.Stop: "stopping", action.Halt: "stopping", action.Checksum: "checksumming",
	action.RepairPages: "mending", action.Reinitialize: "initializing", action.FetchWAL: "catching up",
}

// Busy reports whether a node in that state is at work that may rightly take long.
func Busy(state string) bool {
	return state == "catching up" || state == string(report.Starting) || slices.Contains(slices.Collect(maps.Values(busyStates)), state)
}

func state(v decide.View, role string, b report.NodeStatus, sender report.Sender) string {
	switch server := b.Server; {
	case busyStates[b.Busy] != "":
		return busyStates[b.Busy]
	case server.Unreadable != "":
		return "unreadable"
	case b.StalledAt != "":
		return "stalled"
	case server.Phase != report.Running:
		return string(server.Phase)
	case role == "witness" && !v.WitnessAnswers:
		return Unreachable
	case role == "witness" && !v.WitnessRecord.Exists():
		return "seeding"
	case role == "witness":
		return Ready
	case role == "primary" && server.Standby:
		return "promoting"
	case role == "primary" && !b.State.Admit:
		return "closed"
	case role == "primary":
		return Serving
	case !server.Standby:
		return "deposed"
	case b.State.Fenced():
		return "fenced"
	case server.Streaming && sender.Streaming:
		return Streaming
	case server.Streaming:
		return "catching up"
	default:
		return "disconnected"
	}
}

func acknowledges(primary report.NodeStatus) bool {
	required := primary.Server.Required
	streams := func(name string) bool { return primary.Server.Senders[name].Streaming }
	return !primary.Unacknowledged && (len(required) == 0 || slices.ContainsFunc(required, streams))
}

func nodeProblems(node Node, b report.NodeStatus, digest string) []string {
	var problems []string
	add := func(format string, args ...any) { problems = append(problems, fmt.Sprintf(format, args...)) }
	switch working := node.State == Serving || node.State == Streaming || node.State == Ready; {
	case node.State == Unreachable:
		return []string{node.Name + " does not answer."}
	case b.Progress != "":
		add("%s is restoring: %s.", node.Name, b.Progress)
	case b.Why != "":
		add("%s: %s.", node.Name, b.Why)
	case !working:
		add("%s is %s.", node.Name, node.State)
	case len(b.Pending) > 0 && len(b.Faults) == 0:
		add("%s is %s.", node.Name, doing(b.Pending))
	}
	if b.Digest != digest {
		add("%s has another spec than this node: run terraform apply.", node.Name)
	}
	for _, fault := range b.Faults {
		add("%s: %s", node.Name, fault)
	}
	return problems
}

// doing turns "create roles" into "creating roles". Agents of every release send the plain verb.
func doing(pending []string) string {
	var phrases []string
	for _, work := range pending {
		verb, object, _ := strings.Cut(work, " ")
		phrases = append(phrases, strings.TrimSuffix(verb, "e")+"ing "+object)
	}
	return strings.Join(phrases, ", and ")
}

// PausedProblem is the one problem that an operator has asked for.
const PausedProblem = "Failover is paused. End that with `pgkeel resume`, or `repmgr service unpause` if repmgr paused it."

func clusterProblems(v decide.View, s Status) []string {
	var problems []string
	if s.Writable && len(s.Sync) == 0 {
		problems = append(problems, "No standby is synchronous: there is no automatic failover until one has caught up.")
	}
	for _, node := range s.Nodes {
		if node.State == Streaming && node.Role != Replica && len(s.Sync) > 0 && !slices.Contains(s.Sync, node.Name) {
			problems = append(problems, node.Name+" is not synchronous yet.")
		}
	}
	if rec := v.State.Record; rec.SwitchoverTo != "" {
		problems = append(problems, "A "+rec.DescribeSwitchover()+" is under way.")
	} else if rec.Token != "" {
		problems = append(problems, rec.Token+" holds the maintenance token, so no other node restarts.")
	}
	for _, alert := range s.Alerts {
		if alert.Unhealthy {
			problems = append(problems, alert.Summary)
		}
	}
	if s.Paused {
		problems = append(problems, PausedProblem)
	}
	return problems
}
