package replay

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
)

// The kinds of item in pgreplay's replay file, whose format is in its README.
const (
	connectItem = iota
	disconnectItem
	simpleItem
	prepareItem
	executeItem
)

type item struct {
	session uint64
	kind    byte
	// text is the start of the statement, for the kinds that have one.
	text string
}

var (
	begins = command(`(begin|start\s+transaction)\b`)
	ends   = command(`(commit|end|rollback|abort|prepare\s+transaction)\b`)
	goesOn = command(`\w+(\s+work|\s+transaction)?\s+(to|and\s+chain)\b`)
)

// cursor reads a replay file in step with pgreplay, which reads one item and then waits until it can send it.
type cursor struct {
	in     *bufio.Reader
	offset int64
	err    error

	// next is the item that pgreplay has yet to send.
	next *item
	// sessions are the open ones, oldest first. turnover counts the changes to them.
	sessions []*replayedSession
	turnover int
	// skipped counts the statements that were sent into a transaction that a cancel had aborted.
	skipped int
}

type replayedSession struct {
	id                     uint64
	prepared               string
	inTransaction, aborted bool
}

// advance reads up to pgreplay's offset in the file.
func (c *cursor) advance(offset int64) error {
	for c.offset < offset && c.err == nil {
		if c.next != nil {
			c.sent(*c.next)
		}
		c.next = new(c.read())
	}
	if c.err != nil {
		return fmt.Errorf("cannot follow pgreplay's replay file at byte %d: %w", c.offset, c.err)
	}
	return nil
}

// index returns the place of a session among the open ones, or -1.
func (c *cursor) index(id uint64) int {
	return slices.IndexFunc(c.sessions, func(s *replayedSession) bool { return s.id == id })
}

func (c *cursor) sent(it item) {
	at := c.index(it.session)
	switch it.kind {
	case connectItem:
		c.sessions = append(c.sessions, &replayedSession{id: it.session})
		c.turnover++
	case disconnectItem:
		c.sessions = slices.Delete(c.sessions, at, at+1)
		c.turnover++
	case prepareItem:
		c.sessions[at].prepared = it.text
	case executeItem:
		c.ran(c.sessions[at], c.sessions[at].prepared)
	case simpleItem:
		c.ran(c.sessions[at], it.text)
	}
}

func (c *cursor) ran(s *replayedSession, statement string) {
	switch {
	case ends.MatchString(statement):
		s.inTransaction, s.aborted = goesOn.MatchString(statement), false
	case s.aborted:
		c.skipped++
	case begins.MatchString(statement):
		s.inTransaction = true
	}
}

func (c *cursor) read() (it item) {
	const timestamp = 8
	head := c.bytes(timestamp + 8 + 1)
	it.session, it.kind = binary.BigEndian.Uint64(head[timestamp:]), head[timestamp+8]
	switch it.kind {
	case connectItem, prepareItem:
		it.text = c.text()
		c.text() // the database, or the statement's name
	case simpleItem:
		it.text = c.text()
	case executeItem:
		c.text()
		for range binary.BigEndian.Uint16(c.bytes(2)) {
			c.text()
		}
	}
	if end := c.bytes(1)[0]; end != '\n' && c.err == nil {
		c.err = fmt.Errorf("an item ends with %q", end)
	}
	return it
}

// text keeps enough of a string to tell the command.
func (c *cursor) text() string {
	const enough, null = 1024, 1 << 31
	length := int(binary.BigEndian.Uint32(c.bytes(4)) &^ null)
	start := string(c.bytes(min(length, enough)))
	if c.err == nil {
		length, c.err = c.in.Discard(length - len(start))
		c.offset += int64(length)
	}
	return start
}

// bytes returns zeros after an error.
func (c *cursor) bytes(count int) []byte {
	read := make([]byte, count)
	if c.err == nil {
		count, c.err = io.ReadFull(c.in, read)
		c.offset += int64(count)
	}
	return read
}
