package cluster

import (
	"context"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func (c *Cluster) endpoint(t *testing.T) *url.URL {
	t.Helper()
	uri, err := url.Parse(c.URI(t, "app", "read_write"))
	require.NoError(t, err)
	return uri
}

// EndpointHost returns the address that clients connect to.
func (c *Cluster) EndpointHost(t *testing.T) string {
	t.Helper()
	return c.endpoint(t).Hostname()
}

// HoldsAddress reports whether the floating address is on that node.
func (c *Cluster) HoldsAddress(t *testing.T, node string) bool {
	t.Helper()
	return strings.Contains(c.Run(t, node, "ip -brief address"), " "+c.EndpointHost(t)+"/")
}

// Tunnel returns a way to dial from a node's own address, as its poolers do. It lasts until the test ends.
func (c *Cluster) Tunnel(t *testing.T, node string) func(ctx context.Context, network, address string) (net.Conn, error) {
	t.Helper()
	client, err := c.Login().dial(node)
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() }) // a fault may have closed it
	return client.DialContext
}

// NodeURI leads to the database app on a node's own PostgreSQL, past the poolers.
func (c *Cluster) NodeURI(t *testing.T, node string) string {
	t.Helper()
	uri := c.endpoint(t)
	uri.Host = c.Address(node) + ":5432"
	return uri.String()
}

// Pgbench runs on the witness, so that its version is the server's and this machine needs none.
func (c *Cluster) Pgbench(uri, options string) (string, error) {
	uri, _, _ = strings.Cut(uri, "&sslrootcert=")
	return c.SSH("witness", `read -r uri; sudo -u postgres pgbench `+options+` "$uri&sslrootcert=/run/pgkeel/ca.crt" 2>&1`, uri+"\n")
}
