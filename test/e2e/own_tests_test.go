package e2e

import (
	"encoding/xml"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

// ownTests are a driver's, for pytest.
type ownTests struct {
	dir string
	// arguments leave out only what needs no server, a server of its own, or a quiet machine.
	arguments []string
	variables func(uri string) []string
	// differences has words of docs/clients.md, and a pattern for the name or the failure of a test that they explain.
	// A test whose failure names the direct endpoint needs no entry.
	differences map[string]string
}

type junitCase struct {
	Class    string   `xml:"classname,attr"`
	Name     string   `xml:"name,attr"`
	Failures []string `xml:"failure"`
	Errors   []string `xml:"error"`
	Skips    []string `xml:"skipped"`
}

// run returns, for each test that has a result, why it did not pass, or "".
func (suite ownTests) run(t *testing.T, enclosure cluster.Enclosure, uri string) map[string]string {
	t.Helper()
	report := filepath.Join(t.TempDir(), "junit.xml")
	// A failed test fails pytest, and the report tells the rest.
	output, _ := enclosure.Command(t, slices.Concat([]string{"--chdir", suite.dir, "PYTHONDONTWRITEBYTECODE=1"}, suite.variables(uri), []string{
		cluster.Drivers("bin/python"), "-m", "pytest", "--quiet", "--tb=short", "--timeout=120", "-o", "cache_dir=" + t.TempDir(), "--junitxml", report,
	}, suite.arguments)...).CombinedOutput()
	content, err := os.ReadFile(report)
	require.NoError(t, err, "%s", output)
	var parsed struct {
		Cases []junitCase `xml:"testsuite>testcase"`
	}
	require.NoError(t, xml.Unmarshal(content, &parsed))
	results := map[string]string{}
	for _, c := range parsed.Cases {
		for _, reason := range slices.Concat(c.Failures, c.Errors, c.Skips) {
			results[c.Class+"."+c.Name] += reason + "\n"
		}
		results[c.Class+"."+c.Name] += ""
	}
	return results
}

func passed(results map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(results)), func(name string) bool { return results[name] != "" })
}

// compareWithPlainServer gives each run a new database, and the same role: one that may create databases and roles.
func compareWithPlainServer(t *testing.T, suite ownTests) {
	c := lab{cluster.Prepare(t, cluster.Options{Vars: patient(cluster.Vars{"roles": cluster.Vars{"app": cluster.Vars{"createdb": true, "createrole": true}}})})}
	c.Apply(t, cluster.Vars{"allowed_cidrs": []any{c.Var("network_cidr")}})
	enclosure, uris := c.Enclose(t), c.newDatabases(t, "on_", "direct", "read_write")
	onPlain, _ := c.startPlainServer(t)
	onPlain("CREATE ROLE app LOGIN CREATEDB CREATEROLE; CREATE DATABASE plain OWNER app")

	plain := suite.run(t, enclosure, "postgresql://app@"+c.Address("witness")+":5544/plain")
	direct, pooled := suite.run(t, enclosure, uris["direct"]), suite.run(t, enclosure, uris["read_write"])
	t.Logf("of %d tests, %d pass on a plain server, %d on direct and %d on read_write", len(plain), len(passed(plain)), len(passed(direct)), len(passed(pooled)))
	require.Greater(t, len(passed(plain)), len(plain)/2, "the tests do not work")
	require.Len(t, direct, len(plain))
	require.Len(t, pooled, len(plain))

	explained := map[string]int{}
	for _, name := range passed(plain) {
		assert.Empty(t, direct[name], "%s on direct", name)
		if pooled[name] != "" {
			reason := suite.reasonFor(name, pooled[name])
			assert.NotEmpty(t, reason, "%s on read_write:\n%s", name, pooled[name])
			explained[reason]++
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(explained)) {
		t.Logf("%d on read_write: %s", explained[reason], reason)
		assert.Contains(t, fileInTree(t, "docs/clients.md"), reason)
	}
}

func (suite ownTests) reasonFor(name, failure string) string {
	if strings.Contains(failure, "connect to the direct endpoint") {
		return "with an error that names `direct`"
	}
	for _, words := range slices.Sorted(maps.Keys(suite.differences)) {
		if regexp.MustCompile(suite.differences[words]).MatchString(name + "\n" + failure) {
			return words
		}
	}
	return ""
}
