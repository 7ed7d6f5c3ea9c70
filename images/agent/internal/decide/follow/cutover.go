package follow

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"pgkeel/agent/internal/model/report"
)

// Cutover is what one would come to.
type Cutover struct {
	Primary string
	// Loss says which of the source's commits the new primary lacks, or may lack.
	Loss string
	// Objections are the reasons to refuse, which only force overrules.
	Objections []string
}

// Nominee returns the node that has the most of the source's history, or why there can be no cutover even by force.
func (v View) Nominee() (string, error) {
	fit := slices.DeleteFunc(v.Spec.DataNodes(), func(name string) bool { return !promotable(v.Statuses[name]) })
	switch {
	case len(fit) == 0:
		return "", errors.New("no data node runs on a copy of the source; see `pgkeel status`")
	case !v.quorum(func(node report.NodeStatus) bool { return node.Follows() && node.Following.Joined }):
		return "", errors.New("a cutover needs the witness, or else all data nodes; see `pgkeel status`")
	}
	return slices.MinFunc(fit, func(a, b string) int {
		first, second := v.Statuses[a], v.Statuses[b]
		further := second.Server.Position().Compare(first.Server.Position())
		if first.Following.Stanza != second.Following.Stanza {
			further = second.Following.LastCommit.Compare(first.Following.LastCommit)
		}
		// Losing the primary and the witness together blocks failover.
		inWitnessZone := map[bool]int{true: 1}
		return cmp.Or(further, inWitnessZone[v.Spec.InWitnessZone(a)]-inWitnessZone[v.Spec.InWitnessZone(b)])
	}), nil
}

// Judge takes a look at the source's repository that was made for this cutover.
func (v View) Judge(primary string, source report.Source, now time.Time) Cutover {
	node := v.Statuses[primary]
	last := node.Following.LastCommit
	c := Cutover{Primary: primary, Loss: fmt.Sprintf("%s has the source's commits up to %s, which is %s ago. Any later ones are lost.",
		primary, last.UTC().Format(time.RFC3339), now.Sub(last).Round(time.Second))}
	object := func(format string, args ...any) { c.Objections = append(c.Objections, fmt.Sprintf(format, args...)) }
	hindrance, _ := Hindrance(node)
	// The pauses stand in for an archive_timeout that is longer on the source than here.
	silence := max(v.Spec.SourceSilence(), 2*source.LongestPause)

	switch reached, quiet := Reached(node, source), now.Sub(source.Archived); {
	case source.Error != "":
		object("Nothing shows whether the source still writes: %s.", source.Error)
	case source.Successor != "":
		object("The source has gone on in stanza %s, of which this cluster has nothing. Set restore_from.stanza to that.", source.Successor)
	case !reached:
		object("%s lacks WAL that the archive has: %s.", primary, cmp.Or(hindrance, "it is still replaying"))
	case node.Following.Retired:
		c.Loss = "The source is retired, and " + primary + " has all its commits. None is lost."
	case quiet < silence:
		object("The source still writes: it archived WAL %s ago, and counts as stopped after %s. Run `sudo pgkeel retire` on it, and no commit is lost.",
			max(quiet, 0).Round(time.Second), silence)
	case v.Spec.ArchiveTimeout() == 0:
		object("Nothing shows whether the source still writes: archive_timeout is off, so it may archive nothing for any time.")
	default:
		c.Loss += fmt.Sprintf(" The source has archived nothing for %s. If it is only cut off from its repository, it still takes writes.", quiet.Round(time.Second))
	}
	return c
}
