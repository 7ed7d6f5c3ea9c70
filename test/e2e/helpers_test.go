package e2e

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

// lab is a running cluster of either topology, with the ways to load and break it.
// Each behaviour finds it healthy, and leaves it so.
type lab struct{ *cluster.Cluster }

// runningOrNew returns the cluster in PGKEEL_ENV, or else starts one with these inputs.
func runningOrNew(t *testing.T, vars cluster.Vars) lab {
	t.Helper()
	if running := cluster.Running(t); running != nil {
		return lab{running}
	}
	return lab{cluster.Start(t, cluster.Options{Vars: vars})}
}

// patient is for the suites that are not about failover, so that a busy machine does not fail them.
func patient(vars cluster.Vars) cluster.Vars {
	all := cluster.Vars{"failover": cluster.Vars{"profile": "patient"}}
	maps.Copy(all, vars)
	return all
}

// fromWitness is for a fault that leaves its node to answer with an outdated status.
func (c lab) fromWitness() lab { return lab{c.SeenFrom("witness")} }

func (c lab) dataNodes() []string { return except(c.Nodes(), "witness") }

func except(names []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name })
}

// write starts a ledger through the endpoint, and straight to every data node.
func (c lab) write(t *testing.T) *ledger.Ledger {
	t.Helper()
	direct := map[string]string{}
	for _, node := range c.dataNodes() {
		direct[node] = c.NodeURI(t, node)
	}
	return ledger.Start(t, c.URI(t, "app", "read_write")).AlsoStraightTo(t, direct)
}

// underWrites runs a fault, and requires what every fault must leave: a healthy cluster with no
// human's help, every acknowledged row, and never two nodes that acknowledge.
func (c lab) underWrites(t *testing.T, fault func(before cluster.Status, rows *ledger.Ledger)) {
	t.Helper()
	before := c.WaitHealthy(t)
	rows := c.write(t)
	fault(before, rows)
	c.WaitHealthy(t)
	rows.AwaitWrites(t)
	rows.RequireIntact(t)
	t.Log(rows.Report())
}

func undo(t *testing.T, action func()) func() {
	done := false
	once := func() {
		if !done {
			done = true
			action()
		}
	}
	t.Cleanup(once)
	return once
}

func (c lab) awaitSuccessor(t *testing.T, old string) cluster.Status {
	t.Helper()
	return c.WaitFor(t, "another node than "+old+" serves", func(s cluster.Status) bool {
		return s.Primary != old && s.Node(s.Primary).State == "serving"
	})
}

// switchOver requires that the command moves the role.
func (c lab) switchOver(t *testing.T) {
	t.Helper()
	old := c.WaitHealthy(t).Primary
	c.Run(t, "witness", "sudo pgkeel switchover")
	c.awaitSuccessor(t, old)
}

func (c lab) awaitProblem(t *testing.T, words string) cluster.Status {
	t.Helper()
	return c.WaitFor(t, "the status says "+words, func(s cluster.Status) bool {
		return strings.Contains(strings.Join(s.Problems, "\n"), words)
	})
}

// says reports whether a problem matches the pattern.
func says(s cluster.Status, pattern string) bool {
	return slices.ContainsFunc(s.Problems, regexp.MustCompile(pattern).MatchString)
}

// refused returns what a command that must fail printed.
func (c lab) refused(t *testing.T, node, command, stdin string) string {
	t.Helper()
	output, err := c.SSH(node, command+" 2>&1", stdin)
	require.Error(t, err, "%s succeeded:\n%s", command, output)
	return output
}

// agentLog returns what the node's agent has logged since the node booted.
func (c lab) agentLog(t *testing.T, node string) string {
	t.Helper()
	return c.Run(t, node, "sudo journalctl --boot --unit pgkeel --output cat")
}

func (c lab) awaitJob(t *testing.T, name string) cluster.Job {
	t.Helper()
	job := c.WaitFor(t, "a "+name+" has run", func(s cluster.Status) bool { return s.Jobs[name].Summary != "" }).Jobs[name]
	require.False(t, job.Failed, job.Summary)
	return job
}

func alerts(s cluster.Status, name string) bool {
	return slices.ContainsFunc(s.Alerts, func(alert cluster.Alert) bool { return alert.Name == name })
}

// inApp runs statements as the owner of the database app, and returns the value of the last.
func (c lab) inApp(t *testing.T, statements ...string) (value string) {
	t.Helper()
	primary := c.WaitHealthy(t).Primary
	for _, statement := range statements {
		value = c.SQL(t, primary, "\\connect app\nSET ROLE app;\n"+statement)
	}
	return value
}

// step names what the lines after it show.
func step(t *testing.T, format string, args ...any) {
	t.Helper()
	t.Logf(format, args...)
}

var roles = []string{"primary", "standby", "witness"}
