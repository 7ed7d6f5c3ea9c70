package haproxy

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"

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
			commands = append(commands, "disable server primary/"+name)
		}
	}
	room := capacity
	if hold {
		room = 0
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timing().Request())
	defer cancel()
	// HAProxy is silent about those that succeed.
	if complaint, err := ask(ctx, append(commands, fmt.Sprint("set maxconn frontend clients ", room))...); err != nil {
		return err
	} else if complaint = strings.TrimSpace(complaint); complaint != "" {
		return fmt.Errorf("%s: %s", Daemon, complaint)
	}
	return endSessionsElsewhere(ctx, primary)
}

var (
	// busyServer matches a line of `show stat` whose fifth column, the current sessions, is not 0.
	busyServer = regexp.MustCompile(`(?m)^primary,(\w+),\d*,\d*,[1-9]`)
	// established matches a line of `show sess` whose connection to the server is made.
	established = regexp.MustCompile(`(?m)^(0x\w+): .* be=primary srv=(\w+) .* scb=\[8,`)
)

// endSessionsElsewhere is for a frozen host, on which they would never end by themselves. One that is still connecting
// is left to its retry, which goes to the primary: a shutdown would leave its client connected to nothing, for good.
func endSessionsElsewhere(ctx context.Context, primary string) error {
	servers, err := ask(ctx, "show stat primary 4 -1")
	if !slices.ContainsFunc(busyServer.FindAllStringSubmatch(servers, -1), func(server []string) bool { return server[1] != primary }) {
		return err
	}
	sessions, err := ask(ctx, "show sess")
	var commands []string
	for _, session := range established.FindAllStringSubmatch(sessions, -1) {
		if session[2] != primary {
			commands = append(commands, "shutdown session "+session[1])
		}
	}
	const fitALine = 300
	for some := range slices.Chunk(commands, fitALine) {
		if err == nil {
			_, err = ask(ctx, some...) // it complains of one that has just ended
		}
	}
	return err
}

func ask(ctx context.Context, commands ...string) (string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return "", fmt.Errorf("%s does not answer: %w", Daemon, err)
	}
	defer conn.Close()
	deadline, _ := ctx.Deadline()
	if err := conn.SetDeadline(deadline); err != nil {
		return "", err
	}
	if _, err := fmt.Fprintln(conn, strings.Join(commands, "; ")); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(conn)
	return string(answer), err
}
