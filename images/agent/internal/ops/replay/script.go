package replay

import (
	"bufio"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"pgkeel/agent/internal/model/spec"
)

// command matches a statement by its first words.
func command(words string) *regexp.Regexp {
	return regexp.MustCompile(`(?is)^(?:\s|--[^\n]*\n|/\*.*?\*/)*(?:` + words + `)`)
}

var (
	copies      = command(`copy\b`)
	prepares    = command(`prepare\b`)
	deallocates = command(`deallocate\b[^;]*;?\s*$`)
)

// script writes the clients' sessions as a CSV log, in a way that pgreplay 1.2 can follow.
type script struct {
	file     *os.File
	out      *bufio.Writer
	manifest *Manifest
	alive    func(pid int) bool

	sessions map[string]*capturedSession
	logins   map[Login]bool
	size     int64
	// clock is the time of the last record, and swept that of the last look for ended sessions.
	clock, swept time.Time
}

type capturedSession struct {
	last entry
	// severity is where that field of the last statement is in the file, or 0.
	severity int64
	// prepared is set once the session has used SQL's PREPARE.
	prepared bool
	// gone is when its process was found to have ended.
	gone time.Time
}

func newScript(file *os.File, manifest *Manifest, alive func(pid int) bool) *script {
	return &script{
		file: file, out: bufio.NewWriter(file), manifest: manifest, alive: alive,
		sessions: map[string]*capturedSession{}, logins: map[Login]bool{},
	}
}

// add takes any message of the log. A session needs no record of its start: pgreplay connects at
// its first statement. An error in writing shows at the next flush.
func (s *script) add(e entry) error {
	s.sweep(e.at)
	if slices.Contains(spec.OwnRoles, e.user) {
		return nil
	}
	session := s.sessions[e.session]
	kind, text, _ := strings.Cut(e.message, ": ")
	switch {
	case kind == "statement", strings.HasPrefix(kind, "execute ") && !strings.HasPrefix(kind, "execute fetch from "):
		s.statement(e, kind != "statement", text)
	case kind == "fastpath function call":
		s.manifest.FunctionCalls++
	case kind == "disconnection" && session != nil:
		s.disconnect(e)
	case e.cancels() && session != nil && session.severity > 0:
		return s.withdraw(session)
	}
	return nil
}

func (s *script) statement(e entry, extended bool, text string) {
	session := s.sessions[e.session]
	if session == nil {
		session = &capturedSession{}
	}
	session.prepared = session.prepared || prepares.MatchString(text)
	switch {
	case deallocates.MatchString(text) && !session.prepared:
		return // it is about a driver's statement, whose name the replay does not use
	case extended && !copies.MatchString(text): // pgreplay would hang on such a COPY, and leaves a simple one out
		// pgreplay prepares a name once. Were that in a transaction that fails, so would each later use.
		e.message = "execute <unnamed>: " + text
		if values, found := strings.CutPrefix(e.detail, "Parameters: "); found {
			e.detail = "parameters: " + values // as PostgreSQL wrote it up to version 16
		}
	default:
		e.message, e.detail = "statement: "+text, ""
	}

	if s.sessions[e.session] == nil {
		s.sessions[e.session] = session
		s.manifest.Sessions++
	}
	if login := (Login{e.user, e.database}); !s.logins[login] {
		s.logins[login] = true
		s.manifest.Logins = append(s.manifest.Logins, login)
	}
	s.manifest.Statements++
	session.severity = s.write(e)
	e.message, e.detail = "", ""
	session.last = e
}

// withdraw takes out a statement that its client cancelled. It might never end otherwise, and a
// replayed cancel could hit another statement.
func (s *script) withdraw(session *capturedSession) error {
	if err := s.out.Flush(); err != nil {
		return err
	}
	_, err := s.file.WriteAt([]byte("OFF"), session.severity)
	session.severity = 0
	s.manifest.Statements--
	s.manifest.Cancelled++
	return err
}

// sweep ends the sessions that began before the capture, and so log no disconnection. They might
// hold locks for the rest of the replay. A message from after a process's end shows that all of
// that process's have arrived.
func (s *script) sweep(now time.Time) {
	const every = 50 * time.Millisecond
	if now.Sub(s.swept) < every {
		return
	}
	s.swept = now
	for _, session := range s.sessions {
		if session.gone.IsZero() && !s.alive(session.last.pid) {
			session.gone = time.Now()
		} else if !session.gone.IsZero() && now.After(session.gone) {
			s.disconnect(session.last)
		}
	}
}

func (s *script) disconnect(e entry) {
	e.message = "disconnection: "
	s.write(e)
	delete(s.sessions, e.session)
}

// write returns where the record's severity is.
func (s *script) write(e entry) int64 {
	if e.at.After(s.clock) {
		s.clock = e.at
	}
	quote := func(field string) string { return `"` + strings.ReplaceAll(field, `"`, `""`) + `"` }
	head, _ := fmt.Fprintf(s.out, "%s,%s,%s,%d,,%s,,,,,,",
		s.clock.UTC().Format("2006-01-02 15:04:05.000 MST"), quote(e.user), quote(e.database), e.pid, e.session)
	tail, _ := fmt.Fprintf(s.out, "LOG,00000,%s,%s,\n", quote(e.message), quote(e.detail))
	severity := s.size + int64(head)
	s.size = severity + int64(tail)
	return severity
}
