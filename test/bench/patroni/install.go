// Package patroni puts Patroni, etcd and HAProxy on the machines of a pgkeel cluster, and drives them.
package patroni

import (
	"embed"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"text/template"

	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

//go:embed templates
var files embed.FS

var (
	templates = template.Must(template.ParseFS(files, "templates/*"))
	dataNodes = []string{"pg1", "pg2"}
)

// sharedSettings reads from pgkeel's primary what bears on speed and durability, so that the two cannot drift apart.
const sharedSettings = `SELECT jsonb_object_agg(name, current_setting(name)) FROM unnest(ARRAY[
	'max_connections', 'shared_buffers', 'effective_cache_size', 'maintenance_work_mem', 'work_mem',
	'max_parallel_workers_per_gather', 'max_wal_size', 'max_slot_wal_keep_size', 'wal_keep_size', 'wal_compression',
	'wal_log_hints', 'random_page_cost', 'fsync', 'synchronous_commit', 'password_encryption',
	'wal_sender_timeout', 'wal_receiver_timeout', 'wal_receiver_status_interval', 'wal_retrieve_retry_interval'
]) AS name`

// Options choose among the configurations that are measured.
type Options struct {
	// Fastest takes the least timers that Patroni accepts, and has HAProxy check often.
	Fastest bool
	// Pooled puts pgbouncer between HAProxy and each PostgreSQL.
	Pooled bool
	// Freezable makes the lease outlast a freeze of all hosts.
	Freezable bool
}

// node is what the templates know.
type node struct {
	Options
	Self, Address          string
	Nodes                  map[string]string
	DataNodes              []string
	Endpoint, EndpointHost string
	Password, Settings     string
	PoolSize               string
}

// Replace takes a three-node cluster whose image has the packages. Its read_write URI then leads to Patroni's primary.
func Replace(t *testing.T, c *cluster.Cluster, options Options) *Cluster {
	t.Helper()
	uri, err := url.Parse(c.URI(t, "app", "read_write"))
	require.NoError(t, err)
	n := node{
		Options: options, Nodes: map[string]string{}, DataNodes: dataNodes, Endpoint: uri.Host, EndpointHost: uri.Hostname(),
		Settings: c.SQL(t, c.WaitHealthy(t).Primary, sharedSettings),
		PoolSize: c.Run(t, "witness", "sudo sed -n 's/^default_pool_size = //p' /run/pgkeel/pgbouncer-read_write.ini"),
	}
	n.Password, _ = uri.User.Password()
	require.Regexp(t, `^\w+$`, n.Password, "the templates do not quote the password")
	for _, name := range c.Nodes() {
		n.Nodes[name] = c.Address(name)
	}

	for _, script := range []string{"retire-pgkeel", "start"} {
		for _, name := range c.Nodes() {
			n.Self, n.Address = name, c.Address(name)
			var text strings.Builder
			require.NoError(t, templates.ExecuteTemplate(&text, script, n))
			c.RunWithInput(t, name, "sudo sh -eu", text.String())
		}
	}

	p := &Cluster{machines: c}
	t.Cleanup(func() { p.logIfFailed(t) })
	c.SQL(t, p.WaitHealthy(t).Primary, fmt.Sprintf("CREATE ROLE app LOGIN PASSWORD '%s'; CREATE DATABASE app OWNER app;", n.Password))
	return p
}

func (p *Cluster) logIfFailed(t *testing.T) {
	if !t.Failed() {
		return
	}
	for _, name := range p.machines.Nodes() {
		journal, err := p.machines.SSH(name, "sudo journalctl --unit patroni --unit haproxy --unit pooler --lines 80 --output short-precise", "")
		t.Logf("Patroni's stack on %s (error: %v):\n%s", name, err, journal)
	}
}
