// Package follow holds the rules of a standby cluster, from its first boot to its cutover. It does no input or output.
//
// Each data node restores the source's newest backup, and replays the archive by itself. At the cutover, the nodes vote for
// one of them. That one promotes and writes the first record, and from then on package decide rules.
package follow

import (
	"fmt"
	"slices"
	"strings"

	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
)

// View is all that a decision rests on.
type View struct {
	Spec spec.Spec
	Name string
	// Statuses are those of the nodes that answer, with this one's.
	Statuses report.NodeStatuses
	// Informed is set once every peer has been asked since the agent started.
	Informed bool
}

// The actions that only a standby cluster has.
const (
	// Restore replaces the data with the source's newest backup.
	Restore action.Name = "restore"
	// TakeOver starts the promoted node as the primary of the first record.
	TakeOver action.Name = "take over"
	// Leave hands any other node to the failover rules.
	Leave action.Name = "stop following"
)

// Step is what to do now: a store, an action, or a wait.
type Step struct {
	Store *report.FollowState
	Do    action.Name
	// Why explains the step, or what the node waits for. It is empty at rest.
	Why string
	// Stuck is set on a wait that only a human or the return of a lost node ends.
	Stuck bool
}

func wait(why string, args ...any) Step { return Step{Why: fmt.Sprintf(why, args...)} }

func stuck(why string, args ...any) Step { return Step{Why: fmt.Sprintf(why, args...), Stuck: true} }

func do(work action.Name, why string, args ...any) Step {
	return Step{Do: work, Why: fmt.Sprintf(why, args...)}
}

func store(state report.FollowState, why string, args ...any) Step {
	return Step{Store: &state, Why: fmt.Sprintf(why, args...)}
}

// Next returns the node's next step. Only Leave comes while an action is under way, and ends that.
func Next(v View) Step {
	own := v.own()
	if name := v.find(ended); name != "" {
		return do(Leave, "%s shows that this is no standby cluster any more", name)
	}
	switch {
	case !v.Informed:
		return wait("asking the other nodes whether there has been a cutover")
	case v.neverBegun():
		return do(Leave, "restore_from.follow is no longer set, and no node has data")
	case own.Busy != "":
		return wait("%s is under way", own.Busy)
	case !own.Following.Joined:
		return v.join()
	}
	if step, ok := v.vote(); ok {
		return step
	}
	if v.Name == v.Spec.Witness() {
		return Step{}
	}
	return v.replay()
}

func (v View) own() report.NodeStatus { return v.Statuses[v.Name] }

func ended(node report.NodeStatus) bool {
	return node.State.Record.Exists() || node.Following != nil && node.Following.Ended
}

// find names the first node that answers and meets the condition.
func (v View) find(meets func(report.NodeStatus) bool) string {
	for _, name := range v.Spec.Names() {
		if node, answers := v.Statuses[name]; answers && meets(node) {
			return name
		}
	}
	return ""
}

func (v View) silent() []string {
	return slices.DeleteFunc(v.Spec.Names(), func(name string) bool { _, answers := v.Statuses[name]; return answers })
}

// neverBegun lets a cluster whose first apply has failed become an ordinary one.
func (v View) neverBegun() bool {
	return !v.Spec.Follows() && len(v.silent()) == 0 && v.find(func(node report.NodeStatus) bool {
		return node.Digest != v.own().Digest || node.Follows() && (node.Server.HasData() || node.Following.Vote != "")
	}) == ""
}

// join needs every node's answer. This disk may be a new one, and any other node may be alone in knowing of a cutover.
func (v View) join() Step {
	if silent := v.silent(); len(silent) > 0 {
		return wait("waiting for %s to tell whether there has been a cutover", list(silent))
	}
	if name := v.find(func(node report.NodeStatus) bool { return node.Following == nil }); name != "" {
		return wait("%s has a spec without restore_from.follow", name)
	}
	if server := v.own().Server; server.SystemID != "" && !server.Standby {
		return stuck("the data disk holds a primary's data, which a standby cluster would replace: move it away")
	}
	return store(report.FollowState{Joined: true}, "no node knows of a cutover")
}

// Stanza is the source's that the cluster follows. It is empty until the first restore has found one.
func (v View) Stanza() string {
	if from := v.Spec.RestoreFrom; from != nil && from.Stanza != "" {
		return from.Stanza
	}
	for _, name := range append([]string{v.Name}, v.Spec.DataNodes()...) {
		if node := v.Statuses[name]; node.Follows() && node.Following.Stanza != "" {
			return node.Following.Stanza
		}
	}
	return ""
}

func list(names []string) string { return strings.Join(names, " and ") }
