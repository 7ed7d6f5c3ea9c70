package cluster

import (
	"context"
	"errors"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// RequireInForce fails if a node still answers after a fault that should silence it.
// SSH cannot tell: Note keeps it from trying, and an isolated node still takes it.
func (c *Connections) RequireInForce(t *testing.T, fault Fault, node string) {
	t.Helper()
	if fault != PowerOff && fault != Freeze && fault != Isolate {
		return
	}
	// A slow machine can only make a live node pass for a silent one, and never fail the test.
	const agentPort, wait = "7432", 100 * time.Millisecond
	address := c.login().Addresses[node]
	source, err := ownAddressBeside(net.ParseIP(address))
	require.NoError(t, err)

	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: source}, Timeout: wait}
	socket, err := dialer.DialContext(context.WithoutCancel(t.Context()), "tcp", net.JoinHostPort(address, agentPort))
	answers := err == nil || errors.Is(err, syscall.ECONNREFUSED)
	if err == nil {
		defer socket.Close()
	}
	// The kernel still accepts connections for a frozen node.
	if fault == Freeze {
		answers = err == nil && replies(socket, wait)
	}
	require.False(t, answers, "%s still answers after the %s", node, fault)
}

// replies relies on the agent, which answers plain HTTP with an error.
func replies(socket net.Conn, wait time.Duration) bool {
	if _, err := socket.Write([]byte("GET / HTTP/1.0\r\n\r\n")); err != nil || socket.SetReadDeadline(time.Now().Add(wait)) != nil {
		return false
	}
	size, _ := socket.Read(make([]byte, 1)) // the error is the deadline
	return size > 0
}
