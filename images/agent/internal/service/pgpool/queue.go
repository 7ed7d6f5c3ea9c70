package pgpool

import (
	"bufio"
	"fmt"
	"os"
	"strconv"
	"strings"

	"pgkeel/agent/internal/model/spec"
)

// Queued counts the clients that wait for a session. pgpool leaves them in its socket's backlog, so only the kernel knows.
func Queued(c spec.Config) (int, error) {
	const address, state, queues, listening = 1, 3, 4, "0A"
	sockets, err := os.Open("/proc/net/tcp")
	if err != nil {
		return 0, err
	}
	defer sockets.Close()
	lines := bufio.NewScanner(sockets)
	lines.Scan() // the heading
	for lines.Scan() {
		fields := strings.Fields(lines.Text())
		// Those that listen come first.
		if len(fields) <= queues || fields[state] != listening {
			break
		}
		if strings.HasSuffix(fields[address], fmt.Sprintf(":%04X", c.Ports.Balanced)) {
			_, backlog, _ := strings.Cut(fields[queues], ":")
			count, err := strconv.ParseInt(backlog, 16, 32)
			return int(count), err
		}
	}
	return 0, lines.Err()
}
