// Package wal compares positions in PostgreSQL's write-ahead log.
package wal

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// SegmentSize is initdb's default, which pgkeel keeps.
const SegmentSize = 16 << 20

// LSN is a byte offset in the log.
type LSN uint64

// ParseLSN reads PostgreSQL's notation, such as 16/B374D848.
func ParseLSN(text string) (LSN, error) {
	var high, low uint32
	if _, err := fmt.Sscanf(text, "%X/%X", &high, &low); err != nil {
		return 0, fmt.Errorf("%q is no WAL position: %w", text, err)
	}
	return LSN(high)<<32 | LSN(low), nil
}

func (l LSN) String() string { return fmt.Sprintf("%X/%X", uint64(l>>32), uint64(l&0xFFFFFFFF)) }

// Behind returns how many bytes l lacks to reach other.
func (l LSN) Behind(other LSN) uint64 { return uint64(max(l, other) - l) }

// Position is how far a copy of the database has got.
type Position struct {
	Timeline uint32 `json:"timeline"`
	LSN      LSN    `json:"lsn"`
}

// Compare orders by timeline first: a longer log on an abandoned timeline counts for nothing.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(p.Timeline, other.Timeline), cmp.Compare(p.LSN, other.LSN))
}

func (p Position) String() string { return fmt.Sprintf("%s on timeline %d", p.LSN, p.Timeline) }

// Extent is what reading the WAL on a disk has shown.
type Extent struct {
	// End is that of the last whole record, and Begun that of the pages which hold the start of the next.
	End   Position `json:"end"`
	Begun LSN      `json:"begun"`
	// Damaged is set if what follows End shows that there once was more.
	Damaged bool `json:"damaged,omitempty"`
}

// Log describes the WAL that a server holds.
type Log struct {
	Timeline uint32 `json:"timeline"`
	// Forks has the lines of the timeline's history file. Left says what they come to.
	Forks map[uint32]LSN `json:"forks,omitempty"`
	// Oldest is the first position that is still on disk.
	Oldest LSN `json:"oldest"`
}

// Left returns where the log leaves an earlier timeline. Forks need not rise: a restore to a time before
// a promotion keeps that promotion's line in the history, and adds a lower one, which cuts it short.
func (l Log) Left(timeline uint32) (left LSN, known bool) {
	left, known = l.Forks[timeline]
	for later, fork := range l.Forks {
		if later > timeline {
			left = min(left, fork)
		}
	}
	return left, known
}

// Continues reports whether a copy that has replayed up to p can follow this log without a rewind.
func (l Log) Continues(p Position) bool {
	left, known := l.Left(p.Timeline)
	return p.Timeline == l.Timeline || known && p.LSN <= left
}

// Begin is where the log's own timeline began.
func (l Log) Begin() LSN {
	var parent uint32
	for earlier := range l.Forks {
		parent = max(parent, earlier)
	}
	return l.Forks[parent]
}

var segmentName = regexp.MustCompile(`^[0-9A-F]{24}$`)

// IsSegment tells the name of a whole segment from that of any other file.
func IsSegment(name string) bool { return segmentName.MatchString(name) }

// StartOf returns the first position in a segment, and zero for any other name.
func StartOf(name string) LSN {
	if !IsSegment(name) {
		return 0
	}
	return LSN(hexField(name[8:16]))<<32 + LSN(hexField(name[16:]))*SegmentSize
}

// TimelineOf returns the timeline of a segment.
func TimelineOf(segment string) uint32 { return hexField(segment[:8]) }

var historyName = regexp.MustCompile(`^[0-9A-F]{8}\.history$`)

// HistoryOf returns the timeline of a history file, and false for any other name.
func HistoryOf(name string) (timeline uint32, isHistory bool) {
	if !historyName.MatchString(name) {
		return 0, false
	}
	return hexField(name[:8]), true
}

// Segments names those that a server with this log reads between two positions.
func (l Log) Segments(from, to LSN) (names []string) {
	for start := from - from%SegmentSize; start <= to; start += SegmentSize {
		// A segment in which the history forks is read from the later timeline.
		timeline := l.Timeline
		for earlier := range l.Forks {
			if left, _ := l.Left(earlier); left >= start+SegmentSize {
				timeline = min(timeline, earlier)
			}
		}
		names = append(names, fmt.Sprintf("%08X%08X%08X", timeline, uint64(start>>32), uint64(start&0xFFFFFFFF/SegmentSize)))
	}
	return names
}

func hexField(digits string) uint32 {
	value, _ := strconv.ParseUint(digits, 16, 32) // segmentName has checked the digits
	return uint32(value)
}

// ParseHistory reads a timeline's history file, and returns where each earlier timeline was left.
func ParseHistory(history string) (map[uint32]LSN, error) {
	forks := map[uint32]LSN{}
	for line := range strings.Lines(history) {
		fields := strings.Fields(line)
		if len(fields) < 2 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		timeline, err := strconv.ParseUint(fields[0], 10, 32)
		if err != nil {
			return nil, fmt.Errorf("timeline history: %w", err)
		}
		if forks[uint32(timeline)], err = ParseLSN(fields[1]); err != nil {
			return nil, fmt.Errorf("timeline history: %w", err)
		}
	}
	return forks, nil
}
