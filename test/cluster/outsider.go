package cluster

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Outsider is a PostgreSQL that is no pgkeel. It runs on this machine, at its address in a local cluster's network.
type Outsider struct {
	Host string
	Port int

	bin, data string
}

// StartOutsider runs that major version from conda-forge until the test ends, with these lines in its configuration.
// Its superuser, dba, logs in with no password over its socket alone.
func (c *Cluster) StartOutsider(t *testing.T, major int, settings ...string) *Outsider {
	t.Helper()
	prefix := filepath.Join(repository(), ".tools", fmt.Sprint("postgresql-", major))
	_, err := runIn(t.Context(), repository(), "flock", ".tools/lock", "bash", "-c",
		`[[ -e $0/installed ]] || { rm -rf "$0" && micromamba create --yes --quiet --prefix "$0" --override-channels --channel conda-forge "$1" && touch "$0/installed"; }`,
		prefix, fmt.Sprint("postgresql=", major))
	require.NoError(t, err)

	o := &Outsider{Host: c.inNetwork(1).String(), Port: 5500 + major, bin: prefix + "/bin", data: shortTempDir(t)}
	o.Run(t, "initdb", "--nosync", "--username", "dba", "--encoding", "UTF8", "--locale", "C", "--auth-local", "trust", o.data)
	require.NoError(t, os.WriteFile(o.data+"/pg_hba.conf", []byte("local all dba trust\nhost all all samenet md5\n"), 0o600))
	o.Configure(t, settings...)
	o.Start(t)
	t.Cleanup(func() {
		_, err := o.run("pg_ctl", "stop", "--mode", "immediate")
		assert.NoError(t, err)
		if log, _ := os.ReadFile(o.data + "/log"); t.Failed() {
			t.Logf("The end of the outsider's log:\n%s", log[max(len(log)-4000, 0):])
		}
	})
	return o
}

// Configure replaces the lines that the test has given. They count from the next start.
func (o *Outsider) Configure(t *testing.T, settings ...string) {
	t.Helper()
	own := fmt.Sprintf("listen_addresses = '%s'\nport = %d\nunix_socket_directories = '%s'\n", o.Host, o.Port, o.data)
	require.NoError(t, os.WriteFile(o.data+"/postgresql.auto.conf", []byte(own+strings.Join(settings, "\n")+"\n"), 0o600))
}

// Start returns once it takes logins.
func (o *Outsider) Start(t *testing.T) {
	t.Helper()
	o.Run(t, "pg_ctl", "start", "--wait", "--log", o.data+"/log")
}

// Crash ends it with no checkpoint.
func (o *Outsider) Crash(t *testing.T) {
	t.Helper()
	o.Run(t, "pg_ctl", "stop", "--wait", "--mode", "immediate")
}

// SQL runs statements as its superuser, and returns a line for each row of the last.
func (o *Outsider) SQL(t *testing.T, database, statements string) string {
	t.Helper()
	return o.Run(t, "psql", "-XAtq", "--dbname", database, "--command", statements)
}

// Run requires one of its programs to succeed.
func (o *Outsider) Run(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, err := o.run(program, args...)
	require.NoError(t, err, output)
	return strings.TrimSpace(output)
}

func (o *Outsider) run(program string, args ...string) (string, error) {
	words := append([]string{o.bin + "/" + program}, args...)
	if os.Geteuid() == 0 {
		// PostgreSQL refuses root. This way it has another id, and still reads root's checkout.
		words = append([]string{"unshare", "--map-user=65534", "--map-group=65534"}, words...)
	}
	command := exec.CommandContext(context.Background(), words[0], words[1:]...) // a cleanup outlasts the test's context
	command.Env = append(os.Environ(), "PGDATA="+o.data, "PGHOST="+o.data, fmt.Sprint("PGPORT=", o.Port), "PGUSER=dba")
	return stdoutOf(program, command)
}

// URI leads to it over the network.
func (o *Outsider) URI(user, password, database string) string {
	return fmt.Sprintf("postgresql://%s:%s@%s:%d/%s?sslmode=disable", escape(user), escape(password), o.Host, o.Port, escape(database))
}

func (c *Cluster) network() netip.Prefix {
	return netip.MustParsePrefix(c.Var("network_cidr").(string))
}

// inNetwork returns the address of a local cluster's network that ends in that number.
func (c *Cluster) inNetwork(last byte) netip.Addr {
	address := c.network().Addr().As4()
	address[3] = last
	return netip.AddrFrom4(address)
}
