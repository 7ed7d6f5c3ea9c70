package simulation

import (
	"maps"
	"slices"

	"pgkeel/agent/internal/model/record"
	"pgkeel/agent/internal/model/wal"
)

// entry is one record of the WAL. No two have the same id, so a shared entry implies a shared past.
type entry struct {
	id       int
	timeline uint32
}

// history is a WAL from its beginning. A position in it is a number of entries.
type history []entry

// lsn makes entries so large that the rules' limit on lag is within reach.
func lsn(position int) wal.LSN { return wal.LSN(position) * wal.SegmentSize / 8 }

func (h history) timeline() uint32 { return h[len(h)-1].timeline }

func (h history) contains(other history) bool {
	last := len(other) - 1
	return last < 0 || last < len(h) && h[last] == other[last]
}

// shared returns the position at which two histories part.
func (h history) shared(other history) int {
	position := min(len(h), len(other))
	for !h.contains(other[:position]) {
		position--
	}
	return position
}

// database is a data directory. All its WAL is flushed.
type database struct {
	systemID string
	wal      history
	forks    map[uint32]wal.LSN
	// oldest is the position up to which the WAL has been recycled.
	oldest int
	// pages is the WAL that the data files reflect. A standby opens once it has replayed as much.
	pages    history
	standby  bool
	shutDown bool
	// unreadable is the number of the first entry that is damaged, or zero.
	unreadable int
	// resent is set if streaming only brings that damage again.
	resent bool
	// unlogged is set if the pages hold changes that the WAL no longer tells of.
	unlogged bool
	// row is the witness's record.
	row record.Record
}

func (d *database) append(entries ...entry) {
	for _, next := range entries {
		if len(d.wal) > 0 && next.timeline != d.wal.timeline() {
			forks := map[uint32]wal.LSN{d.wal.timeline(): lsn(len(d.wal))}
			for timeline, fork := range d.forks {
				forks[timeline] = fork
			}
			d.forks = forks // a new map, since reports hold the old one
		}
		d.wal = append(d.wal, next)
	}
}

// readable is the WAL that recovery would find.
func (d *database) readable() history {
	if d.unreadable != 0 {
		return d.wal[:d.unreadable-1]
	}
	return d.wal
}

// cutAt drops the WAL after that position.
func (d *database) cutAt(position int) {
	d.wal, d.unreadable = slices.Clip(d.wal[:position]), 0
	d.forks = maps.Clone(d.forks)
	maps.DeleteFunc(d.forks, func(timeline uint32, _ wal.LSN) bool { return timeline >= d.wal.timeline() })
}

func (d *database) extent() wal.Extent {
	return wal.Extent{
		End:     wal.Position{Timeline: d.wal.timeline(), LSN: lsn(len(d.readable()))},
		Begun:   lsn(len(d.readable())),
		Damaged: d.unreadable != 0 && d.unreadable < len(d.wal),
	}
}

func (d *database) log() wal.Log {
	return wal.Log{Timeline: d.wal.timeline(), Forks: d.forks, Oldest: lsn(d.oldest)}
}

// copy is a standby's data directory with the same WAL.
func (d *database) copy() *database {
	log := slices.Clip(d.wal)
	return &database{systemID: d.systemID, wal: log, forks: d.forks, oldest: len(log) - 1, pages: log, standby: true, unlogged: d.unlogged}
}

// whole reports whether the disk holds a copy that its agent would use.
func (d disk) whole() bool { return d.data != nil && !d.state.Rebuilding }
