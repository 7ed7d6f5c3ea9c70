package ledger

import (
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAClientGetsPastASilentHost(t *testing.T) {
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	uri, _ := serve(t)
	c := client{uri: strings.Replace(uri, "@", "@"+silent.Addr().String()+",", 1) + "&connect_timeout=2"}
	defer c.disconnect()

	// A busy machine may spoil one attempt. A deadline that leaves out the silent host spoils them all.
	assert.Eventually(t, func() bool {
		result, _ := c.exec("commit")
		return result == acknowledged
	}, Patience, Interval)
}
