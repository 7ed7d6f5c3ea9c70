package postgres

import (
	"fmt"
	"os"
	"path/filepath"

	"pgkeel/agent/internal/model/wal"
)

// ReadWAL describes a pg_wal directory. Segment names tell the timeline, since SQL on a standby tells
// only the timeline that was replayed or, while a receiver runs, the one being received.
func ReadWAL(dir string) (wal.Log, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return wal.Log{}, err
	}
	var log wal.Log
	for _, entry := range entries {
		name := entry.Name()
		if !wal.IsSegment(name) {
			continue
		}
		if start := wal.StartOf(name); log.Timeline == 0 || start < log.Oldest {
			log.Oldest = start
		}
		log.Timeline = max(log.Timeline, wal.TimelineOf(name))
	}
	if log.Timeline <= 1 {
		return log, nil
	}
	history, err := os.ReadFile(filepath.Join(dir, fmt.Sprintf("%08X.history", log.Timeline)))
	if err != nil {
		return log, err
	}
	log.Forks, err = wal.ParseHistory(string(history))
	return log, err
}

// missingWAL names the segments between two positions that a pg_wal directory lacks.
func missingWAL(dir string, from, to wal.LSN) (log wal.Log, missing []string, err error) {
	if log, err = ReadWAL(dir); err != nil {
		return log, nil, err
	}
	for _, name := range log.Segments(from, to) {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			missing = append(missing, name)
		}
	}
	return log, missing, nil
}
