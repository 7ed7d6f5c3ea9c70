package backup

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/model/wal"
)

// Surveyor looks at the repository that a standby cluster follows. It is not for concurrent use.
type Surveyor struct {
	config spec.Config
	// These are read once a minute, since each request to a bucket is billed.
	repository Repository
	held       contents
	read       time.Time
	successor  string
	searched   time.Time
}

// NewSurveyor needs a configuration with restore_from.
func NewSurveyor(c spec.Config) *Surveyor { return &Surveyor{config: c} }

// Survey reads that stanza, or with none the only one that can be restored.
func (s *Surveyor) Survey(ctx context.Context, stanza string) (found report.Source, err error) {
	const timeout, fresh = 2 * time.Minute, time.Minute
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if time.Since(s.read) > fresh || stanza != "" && stanza != s.repository.stanza {
		from := source(s.config)
		from.stanza, s.read = stanza, time.Time{}
		if s.repository, s.held, err = from.choose(ctx, time.Time{}); err != nil {
			return found, err
		}
		s.read = time.Now()
	}
	timelines, err := s.repository.timelines(ctx, s.held)
	if err != nil {
		return found, fmt.Errorf("reading %s: %w", s.repository, err)
	}
	found = describe(timelines, s.held)
	if time.Since(found.Archived) < s.config.SourceSilence() {
		s.successor = ""
	} else if time.Since(s.searched) > fresh {
		if s.successor, err = s.repository.successor(ctx, found.Archived); err != nil {
			return found, fmt.Errorf("reading %s: %w", s.repository, err)
		}
		s.searched = time.Now()
	}
	found.Stanza, found.Successor = s.repository.stanza, s.successor
	return found, nil
}

func describe(timelines map[uint32]timeline, held contents) report.Source {
	way := chooseLineage(timelines, held.Backup[len(held.Backup)-1])
	found := report.Source{Log: way.Log, Last: way.last}
	for earlier := range way.Forks {
		// A deposed primary that went on beyond the fork has archived all before it.
		if left, _ := way.Left(earlier); left >= wal.SegmentSize && wal.StartOf(timelines[earlier].last)+wal.SegmentSize > left {
			found.Last = max(found.Last, way.Segments(left-wal.SegmentSize, left-wal.SegmentSize)[0])
		}
	}
	for _, backup := range held.Backup {
		if way.holds(backup) {
			found.Backup, found.BackupStart, found.BackupSize = backup.Label, backup.Archive.Start, backup.Info.Size
		}
	}

	// Whichever timeline a file is of, some node of the source was at work then.
	var arrivals []int64
	for _, t := range timelines {
		arrivals = append(append(arrivals, t.arrivals...), t.stored)
	}
	slices.Sort(arrivals)
	const recent = 10
	arrivals = slices.DeleteFunc(arrivals[max(len(arrivals)-recent, 0):], func(second int64) bool { return second == 0 })
	for i, second := range arrivals {
		found.Archived = time.Unix(second, 0).UTC()
		found.LongestPause = max(found.LongestPause, time.Duration(second-arrivals[max(i-1, 0)])*time.Second)
	}
	return found
}

// successor names the stanza that was written to last, if that is another one and was after that moment.
func (r Repository) successor(ctx context.Context, after time.Time) (successor string, err error) {
	stanzas, err := r.list(ctx, "archive")
	if err != nil {
		return "", err
	}
	for _, name := range slices.Sorted(maps.Keys(stanzas)) {
		if other := r; stanzaName.MatchString(name) && name != r.stanza {
			other.stanza = name
			written, err := other.lastWritten(ctx)
			if err != nil {
				return "", err
			}
			if written.After(after) {
				successor, after = name, written
			}
		}
	}
	return successor, nil
}

// checkVersion keeps a backup from being copied that this image could not start.
func (r Repository) checkVersion(held contents, installed string) error {
	if len(held.Archive) == 0 {
		return nil
	}
	if theirs, _, _ := strings.Cut(held.Archive[len(held.Archive)-1].ID, "-"); theirs != installed {
		return fmt.Errorf("stanza %s of %s is from PostgreSQL %s, and this image has %s: use an image with %[3]s", r.stanza, r, theirs, installed)
	}
	return nil
}
