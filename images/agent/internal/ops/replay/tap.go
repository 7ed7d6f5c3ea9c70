package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"

	"github.com/coreos/go-systemd/v22/journal"
)

const (
	// backlog is how many chunks may wait for a capture. Each has less than 1 kB.
	backlog = 1 << 17
	// endMark starts the last record of a feed. What follows says why it ended early.
	endMark = "end:"
)

// Tap receives what PostgreSQL sends to syslog. A server process waits until its datagram is
// read, so the Tap itself never waits for a capture.
type Tap struct {
	// routes says where the rest of each process's message goes.
	routes map[int]route

	mu   sync.Mutex
	feed *Feed
}

type route struct{ capture, journal bool }

// Serve works until the context ends. It is needed after a capture too, since a session keeps the
// capture's logging until its statement is over.
func (t *Tap) Serve(ctx context.Context, socket string) error {
	if err := os.Remove(socket); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	conn, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: socket})
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	for buffer := make([]byte, 1<<16); ; {
		size, err := conn.Read(buffer)
		if err != nil {
			return err
		}
		t.take(string(buffer[:size]), toJournal)
	}
}

func toJournal(text string, priority int) {
	_ = journal.Send(text, journal.Priority(priority), map[string]string{"SYSLOG_IDENTIFIER": "postgres"}) // there is nowhere else to tell
}

func (t *Tap) take(datagram string, tell func(text string, priority int)) {
	c := parseChunk(datagram)
	line, prefixed := parseLine(c.text)
	if c.first {
		if t.routes == nil {
			t.routes = map[int]route{}
		}
		t.routes[c.pid] = route{capture: line.private() || line.cancels(), journal: !line.private()}
	}
	// The start of a message with no route went to the last agent, and may have been private.
	to := t.routes[c.pid]
	if to.capture {
		t.pass(datagram)
	}
	switch {
	case !to.journal, line.severity == "LOCATION":
	case prefixed:
		tell(fmt.Sprintf("[%d] %s@%s %s:  %s", c.pid, line.user, line.database, line.severity, line.message), c.priority)
	default:
		tell(c.text, c.priority)
	}
	if line.severity == "LOCATION" && !to.journal {
		delete(t.routes, c.pid)
	}
}

func (t *Tap) pass(datagram string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.feed == nil || t.feed.behind {
		return
	}
	select {
	case t.feed.datagrams <- datagram:
	default:
		t.feed.behind = true // nothing more is passed on, so that the capture has no gap
		t.feed.stop(errors.New("the statements came faster than they could be written"))
	}
}

// Feed is the statements on their way to one capture.
type Feed struct {
	datagrams chan string
	behind    bool
	stop      context.CancelCauseFunc
	early     error
}

// Open starts a feed, which calls stop if its reader falls behind.
func (t *Tap) Open(stop context.CancelCauseFunc) (*Feed, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.feed != nil {
		return nil, errors.New("a capture is already running on this node")
	}
	t.feed = &Feed{datagrams: make(chan string, backlog), stop: stop}
	return t.feed, nil
}

// Close ends the feed. early is nil if the capture has had its time.
func (t *Tap) Close(early error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.feed.early = early
	close(t.feed.datagrams)
	t.feed = nil
}

// Send writes the feed to its end, as Record reads it: each record ends with a zero byte.
func (f *Feed) Send(to io.Writer, flush func() error) error {
	for datagram := range f.datagrams {
		_, err := io.WriteString(to, datagram+"\x00")
		if err == nil && len(f.datagrams) == 0 {
			err = flush()
		}
		if err != nil {
			return err
		}
	}
	end := endMark
	if f.early != nil {
		end += f.early.Error()
	}
	_, err := io.WriteString(to, end+"\x00")
	return err
}
