package status

import (
	"fmt"
	"slices"
	"time"

	"pgkeel/agent/internal/decide/follow"
	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/model/alert"
	"pgkeel/agent/internal/model/job"
	"pgkeel/agent/internal/model/report"
)

// Following is how far a standby cluster is behind its source, going by its furthest node. Its JSON is public.
type Following struct {
	Source string `json:"source"`
	Stanza string `json:"stanza"`
	// Readable is set while some node serves reads.
	Readable bool `json:"readable"`
	// LastCommit is when the source made the newest commit that is here, and LagSeconds how long ago. They are null until a node runs.
	LastCommit *time.Time `json:"last_commit"`
	LagSeconds *float64   `json:"lag_seconds"`
	// SourceRetired is set if no client's commit comes after that.
	SourceRetired bool `json:"source_retired"`
}

// The states of a standby cluster's data nodes.
const (
	Replaying = "following"
	Restoring = "restoring"
)

// lagLimit is several times the source's archive_timeout, unless that has been raised.
const lagLimit = 5 * time.Minute

func summarizeFollowing(v follow.View) Report {
	following := &Following{Stanza: v.Stanza(), Readable: len(v.Readers()) > 0}
	if from := v.Spec.RestoreFrom; from != nil {
		following.Source = from.Name
	}
	r := Report{Status: Status{
		Cluster: v.Spec.Name, Following: following,
		Sync: []string{}, Problems: []string{}, Warnings: []string{}, Alerts: []alert.Alert{}, Jobs: map[job.Name]job.Outcome{}, Slots: []report.Slot{},
		Imports: []report.Import{},
	}}
	for _, name := range v.Spec.Names() {
		reported := v.Statuses[name]
		node := followingNode(v, name)
		r.Nodes = append(r.Nodes, node)
		if node.State == Replaying {
			node.State = Streaming // which nodeProblems knows for one that works
		}
		if problems := nodeProblems(node, reported, v.Statuses[v.Name].Digest); len(problems) > 0 {
			r.Problems, r.AtFault = append(r.Problems, problems...), append(r.AtFault, name)
		}
		r.addWordsOf(name, reported)
		if reported.Follows() && reported.Server.Phase == report.Running {
			following.include(*reported.Following)
		}
	}
	if behind, is := behindSource(v, *following); is {
		r.Alerts = append(r.Alerts, behind)
	}
	for _, raised := range r.Alerts {
		if raised.Unhealthy {
			r.Problems = append(r.Problems, raised.Summary)
		}
	}
	if primary := v.Vote(); primary != "" {
		r.Problems = append(r.Problems, "A cutover to "+primary+" is under way.")
	}
	r.Healthy = len(r.Problems) == 0
	return r
}

func (r *Report) addWordsOf(name string, reported report.NodeStatus) {
	if r.Progress == "" && reported.Progress != "" {
		r.Progress, r.ProgressOf = reported.Progress, name
	}
	r.Faults = append(r.Faults, reported.Faults...)
	r.Obstacles = append(r.Obstacles, obstaclesOf(name, reported)...)
	for _, warning := range reported.Warnings {
		r.Warnings = append(r.Warnings, name+": "+warning)
	}
	for _, raised := range reported.Alerts {
		raised.Node = name
		r.Alerts = append(r.Alerts, raised)
	}
}

func (f *Following) include(node report.Following) {
	if f.LastCommit == nil || node.LastCommit.After(*f.LastCommit) {
		f.LastCommit, f.LagSeconds, f.SourceRetired = new(node.LastCommit.UTC()), new(node.Lag.Round(time.Second).Seconds()), node.Retired
	}
}

func followingNode(v follow.View, name string) Node {
	reported, answers := v.Statuses[name]
	node := Node{Name: name, Address: v.Spec.Nodes[name].Address, Role: "standby"}
	if name == v.Spec.Witness() {
		node.Role = "witness"
	}
	switch server := reported.Server; {
	case !answers:
		node.State = Unreachable
	case !reported.Follows() || !reported.Following.Joined:
		node.State = "joining"
	case v.Drained(name):
		node.State = Drained
	case node.Role == "witness":
		node.State = Ready
	case reported.Busy == follow.Restore:
		node.State = Restoring
	case reported.Busy == action.Promote || reported.Following.Elected:
		node.State = "promoting"
	case server.Phase != report.Running:
		node.State = string(server.Phase)
	default:
		if node.State = Replaying; reported.Following.Source.Last != "" {
			node.LagBytes = new(server.Replayed.Behind(reported.Following.Source.End()))
		}
		if why, _ := follow.Hindrance(reported); why != "" {
			node.State = "stalled"
		} else if !reported.Following.CaughtUp || !slices.Contains(v.Readers(), name) {
			node.State = "catching up"
		}
	}
	return node
}

// behindSource does not wait for the lag to grow when every node that runs is known to get no further.
func behindSource(v follow.View, f Following) (behind alert.Alert, is bool) {
	if f.LagSeconds == nil {
		return alert.Alert{
			Name: alert.BehindSource, Unhealthy: true,
			Summary: "No data node of this standby cluster runs, so it gets none of its source's commits.",
			Action:  "Run `pgkeel status`, and bring a data node back.",
		}, noneIsComing(v)
	}
	lag, limit := time.Duration(*f.LagSeconds)*time.Second, max(lagLimit, v.Spec.SourceSilence())
	cause, moving := "", false
	for _, name := range v.Spec.DataNodes() {
		if node := v.Statuses[name]; node.Follows() && node.Server.Phase == report.Running {
			if why, _ := follow.Hindrance(node); why != "" {
				cause = fmt.Sprintf(" %s is stalled: %s.", name, why)
			} else if moving = true; cause == "" && follow.Reached(node, node.Following.Source) {
				cause = " The source has archived nothing newer."
			}
		}
	}
	return alert.Alert{
		Name: alert.BehindSource, Unhealthy: true,
		Summary: fmt.Sprintf("The last commit that this cluster has from its source was made at %s.%s", f.LastCommit.Format(time.RFC3339), cause),
		Action:  "Look at the source and its repository. If the source is lost, run `pgkeel cutover --check`.",
	}, lag > limit || !moving
}

// noneIsComing is false while a node restores or starts, and on a new cluster whose nodes have yet to meet.
func noneIsComing(v follow.View) bool {
	own := v.Statuses[v.Name]
	return own.Follows() && own.Following.Joined && !slices.ContainsFunc(v.Spec.DataNodes(), func(name string) bool {
		node, answers := v.Statuses[name]
		if !node.Follows() {
			return answers
		}
		why, _ := follow.Hindrance(node)
		return why == "" && !node.Stuck
	})
}

func (f Following) sentence() string {
	text := "It follows " + f.Source
	if f.LastCommit != nil {
		text += fmt.Sprintf(", and has its commits up to %s (%s ago)", f.LastCommit.Format(time.RFC3339), time.Duration(*f.LagSeconds)*time.Second)
	}
	if f.SourceRetired {
		text += ". The source is retired"
	}
	return text + "."
}
