package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// runTool returns all that it has printed.
func runTool(t *testing.T, uri string, words ...string) string {
	t.Helper()
	output, err := driverCommand(t, uri, words...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

// newDatabases makes one for each endpoint, and returns its URI on that endpoint.
func (c lab) newDatabases(t *testing.T, prefix string, endpoints ...string) map[string]string {
	t.Helper()
	c.WaitHealthy(t)
	uris := map[string]string{}
	for _, endpoint := range endpoints {
		dial(t, c.URI(t, "app", "direct")).do("CREATE DATABASE " + prefix + endpoint)
		uris[endpoint] = c.URIAs(t, "app", prefix+endpoint, endpoint)
	}
	return uris
}

func (c lab) djangoMigratesAndTests(t *testing.T) {
	project := t.TempDir()
	require.NoError(t, os.CopyFS(project, os.DirFS("../drivers/django")))
	manage := func(uri string, words ...string) string {
		return runTool(t, uri, append([]string{"--chdir", project, "DJANGO_SETTINGS_MODULE=settings", "python", "-m", "django"}, words...)...)
	}
	uris := c.newDatabases(t, "django_", "direct", "read_write")
	manage(uris["direct"], "makemigrations", "shop")
	for _, uri := range uris {
		assert.Contains(t, manage(uri, "migrate", "auth"), "auth.0001_initial... OK")
	}
	c.switchOver(t)
	for endpoint, uri := range uris {
		assert.Contains(t, manage(uri, "migrate"), "shop.0001_initial... OK", endpoint)
		// The second worker's database is a copy of the first's, which nobody may be connected to.
		assert.Contains(t, manage(uri, "test", "--no-input", "--parallel", "2"), "Ran 3 tests", endpoint)
	}
	assert.Equal(t, "0", c.inApp(t, "SELECT count(*) FROM pg_database WHERE datname LIKE 'test%'"))
}

func (c lab) nodePgMigrateMigrates(t *testing.T) {
	uris := c.newDatabases(t, "node_", "direct", "read_write")
	refusal, err := driverCommand(t, uris["read_write"], "node-pg-migrate", "up").CombinedOutput()
	require.Error(t, err, "it takes a lock for the session")
	assert.Contains(t, string(refusal), "connect to the direct endpoint")

	for round, parcel := range []string{"1", "1|2"} {
		if round > 0 {
			c.switchOver(t)
		}
		runTool(t, uris["direct"], "node-pg-migrate", "up", "1")
		runTool(t, uris["read_write"], "node-pg-migrate", "up", "1", "--no-lock")
		for endpoint, uri := range uris {
			assert.Equal(t, parcel, dial(t, uri).do("TABLE parcels"), endpoint)
		}
	}
}

func (c lab) dumpAndRestoreDisturbNobody(t *testing.T) {
	const content = "SELECT count(*), sum(twice(id)) FROM stock"
	c.inApp(t, `CREATE TABLE stock AS SELECT generate_series(1, 20000) AS id; ALTER TABLE stock ADD PRIMARY KEY (id);
		CREATE FUNCTION twice(int) RETURNS int RETURN 2 * $1;
		CREATE SCHEMA IF NOT EXISTS shop; CREATE TABLE IF NOT EXISTS shop.calls (id bigint GENERATED ALWAYS AS IDENTITY, driver text)`)
	for _, node := range c.dataNodes() {
		c.awaitAnswer(t, node, "SELECT to_regproc('public.twice') IS NOT NULL", "t")
	}
	want, neighbour := c.inApp(t, content), c.startProbe(t, "pgx", "read_write")
	awaitAnswers(t, neighbour)

	dumps := map[string]string{}
	for _, endpoint := range []string{"direct", "read_write", "read_only", "balanced"} {
		dumps[endpoint] = filepath.Join(t.TempDir(), "dump")
		runTool(t, "", "pg_dump", "--format=custom", "--file", dumps[endpoint], c.URI(t, "app", endpoint))
		// These take the sessions that the dump has had, and rely on the default search_path.
		assert.Equal(t, want, dial(t, c.URI(t, "app", endpoint)).do(content), "after a dump through %s", endpoint)
	}
	c.switchOver(t)
	for source, dump := range dumps {
		for endpoint, uri := range c.newDatabases(t, "from_"+source+"_to_", "direct", "read_write") {
			runTool(t, "", "pg_restore", "--exit-on-error", "--jobs=2", "--dbname", uri, dump)
			assert.Equal(t, want, dial(t, uri).do(content), "from %s to %s", source, endpoint)
		}
	}
	awaitAnswers(t, neighbour)
	assert.Empty(t, neighbour.said(t, "error"))
}
