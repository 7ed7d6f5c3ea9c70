// Package replay captures the statements of a primary, and has pgreplay run them on another cluster.
//
// A reload can move PostgreSQL's log to syslog, and its unit leads syslog to the agent's Tap. The
// agent passes the statements on to Record, which writes them as the CSV log that pgreplay reads.
package replay

import (
	"strconv"
	"strings"
	"time"

	"pgkeel/agent/internal/host/conf"
)

// separator is in no name of a role or a database.
const separator = "\x1f"

// Logging is in force during a capture.
var Logging = conf.Settings{
	"log_destination":          "syslog",
	"log_statement":            "all",
	"log_disconnections":       "on",
	"log_min_messages":         "warning",
	"log_parameter_max_length": -1,
	"lc_messages":              "C",
	"log_line_prefix":          strings.Join([]string{"", "%n", "%c", "%u", "%d", ""}, separator),
	// It ends each message with a LOCATION line, which tells that the message is whole.
	"log_error_verbosity": "verbose",
	"syslog_ident":        "postgres",
	// Unsplit, a statement that is too long for one datagram would vanish.
	"syslog_split_messages":   "on",
	"syslog_sequence_numbers": "on",
}

// chunk is one datagram: a line of a message, or up to 900 bytes of a line.
type chunk struct {
	priority, pid int
	first         bool
	text          string
}

// parseChunk reads "<PRIORITY>DATE postgres[PID]: [MESSAGE-CHUNK] TEXT".
func parseChunk(datagram string) chunk {
	const priorities = 8 // the rest of the number is the facility
	head, text, _ := strings.Cut(datagram, "]: ")
	priority, head, _ := strings.Cut(strings.TrimPrefix(head, "<"), ">")
	_, pid, _ := strings.Cut(head, "[")
	numbers, rest, numbered := strings.Cut(text, "] ")
	if !numbered || !strings.HasPrefix(numbers, "[") {
		return chunk{priority: number(priority) % priorities, first: true, text: datagram}
	}
	_, index, split := strings.Cut(numbers, "-")
	return chunk{priority: number(priority) % priorities, pid: number(pid), first: !split || index == "1", text: rest}
}

// number is 0 for what is no number.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// entry is one message of the server's log.
type entry struct {
	at                      time.Time
	pid                     int
	session, user, database string
	severity                string
	message, detail         string
}

// parseLine reads a line that starts with the prefix of Logging.
func parseLine(line string) (e entry, ok bool) {
	fields := strings.SplitN(line, separator, 6)
	if len(fields) < 6 || fields[0] != "" {
		return e, false
	}
	e.at = time.UnixMilli(int64(number(strings.Replace(fields[1], ".", "", 1))))
	e.session, e.user, e.database = fields[2], fields[3], fields[4]
	e.severity, e.message, _ = strings.Cut(fields[5], ":  ")
	if code, rest, found := strings.Cut(e.message, ": "); found && len(code) == len("00000") {
		e.message = rest
	}
	return e, true
}

// private reports whether the message belongs to the capture, and not in the journal.
func (e entry) private() bool {
	word, _, _ := strings.Cut(e.message, " ")
	switch word {
	case "statement:", "execute", "fastpath", "duration:", "disconnection:":
		return e.severity == "LOG"
	default:
		return false
	}
}

// cancels reports whether a client gave up on its last statement.
func (e entry) cancels() bool {
	return e.severity == "ERROR" && e.message == "canceling statement due to user request"
}

// assembler joins the chunks of each process, between which those of others may come.
type assembler map[int]*unfinished

type unfinished struct {
	prefix string
	lines  [][]byte
}

// add returns the message that the chunk ends.
func (a assembler) add(c chunk) (e entry, ended bool) {
	open := a[c.pid]
	if c.first {
		// A role with a log_error_verbosity of its own sends no LOCATION.
		e, ended = a.finish(c.pid)
		if fields := strings.SplitAfterN(c.text, separator, 6); len(fields) == 6 {
			a[c.pid] = &unfinished{prefix: strings.TrimSuffix(c.text, fields[5]), lines: [][]byte{[]byte(c.text)}}
		}
		return e, ended
	} else if open == nil {
		return e, false
	}

	last := &open.lines[len(open.lines)-1]
	switch rest, newLine := strings.CutPrefix(c.text, open.prefix); {
	case newLine && strings.HasPrefix(rest, "LOCATION:  "):
		return a.finish(c.pid)
	case newLine:
		open.lines = append(open.lines, []byte(rest))
	case strings.HasPrefix(rest, "\t"): // the server puts a tab after each line break, and splits there
		*last = append(append(*last, '\n'), rest[1:]...)
	default:
		*last = append(*last, rest...)
	}
	return e, false
}

func (a assembler) finish(pid int) (entry, bool) {
	open := a[pid]
	if open == nil {
		return entry{}, false
	}
	delete(a, pid)
	e, ok := parseLine(string(open.lines[0]))
	e.pid = pid
	for _, line := range open.lines[1:] {
		if detail, found := strings.CutPrefix(string(line), "DETAIL:  "); found {
			e.detail = detail
		}
	}
	return e, ok
}
