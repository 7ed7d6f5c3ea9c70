package haproxy

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"pgkeel/agent/internal/host/systemd"
	"pgkeel/agent/internal/model/spec"
)

// Daemon is HAProxy. It may send from any address, so its unit renders the configuration, from root's files.
const Daemon systemd.Unit = "pgkeel-haproxy.service"

// Follow takes the proxy from whatever state it is in to that primary. With hold, new clients wait in the socket's backlog.
func Follow(ctx context.Context, c spec.Config, primary string, hold bool) error {
	if running, _ := os.ReadFile(configFile); string(running) != Config(c) { // the file goes when the unit stops
		if err := Daemon.Reload(ctx); err != nil {
			return err
		}
	}
	commands := []string{"enable server primary/" + primary}
	for _, name := range c.DataNodes() {
		if name != primary {
			// A session on a frozen host would never end by itself.
			commands = append(commands, "disable server primary/"+name, "shutdown sessions server primary/"+name)
		}
	}
	room := capacity
	if hold {
		room = 0
	}
	return command(ctx, c.Timing().Request(), append(commands, fmt.Sprint("set maxconn frontend clients ", room)))
}

// command relies on HAProxy's silence about those that succeed.
func command(ctx context.Context, timeout time.Duration, commands []string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return fmt.Errorf("%s does not answer: %w", Daemon, err)
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	if _, err := fmt.Fprintln(conn, strings.Join(commands, "; ")); err != nil {
		return err
	}
	answer, err := io.ReadAll(conn)
	if complaint := strings.TrimSpace(string(answer)); complaint != "" {
		return fmt.Errorf("%s: %s", Daemon, complaint)
	}
	return err
}
