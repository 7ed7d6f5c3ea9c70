package walfile

import (
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/agent/internal/model/wal"
)

const first = wal.LSN(wal.SegmentSize)

// writer lays records out as PostgreSQL does, in two segments. The end-to-end tests read real ones.
type writer struct {
	content      []byte
	at, previous wal.LSN
}

func newWriter() *writer { return &writer{content: make([]byte, 2*wal.SegmentSize), at: first} }

func (w *writer) beginPage(flags uint16, remaining int) {
	page := w.content[w.at-first:]
	if w.at%wal.SegmentSize == 0 {
		flags |= longHeader
		order.PutUint64(page[systemIDAt:], 42)
		order.PutUint32(page[sizesAt:], wal.SegmentSize)
		order.PutUint32(page[sizesAt+4:], pageSize)
	}
	order.PutUint16(page, 0xD116)
	order.PutUint16(page[flagsAt:], flags)
	order.PutUint32(page[timelineAt:], 1)
	order.PutUint64(page[addressAt:], uint64(w.at))
	order.PutUint32(page[remainingAt:], uint32(remaining))
	w.at += headerSize(w.at)
}

func (w *writer) write(length int, manager, info byte) (start wal.LSN) {
	if w.at%pageSize == 0 {
		w.beginPage(0, 0)
	}
	content := make([]byte, length)
	order.PutUint32(content, uint32(length))
	order.PutUint64(content[previousAt:], uint64(w.previous))
	content[managerAt], content[infoAt] = manager, info
	order.PutUint32(content[sumAt:], crc32.Update(crc32.Checksum(content[recordHeader:], castagnoli), castagnoli, content[:sumAt]))

	start, w.previous = w.at, w.at
	for {
		written := copy(w.content[w.at-first:][:pageSize-w.at%pageSize], content)
		if w.at, content = w.at+wal.LSN(written), content[written:]; len(content) == 0 {
			break
		}
		w.beginPage(continuesRecord, len(content))
	}
	w.at = (w.at + alignment - 1) / alignment * alignment
	return start
}

func (w *writer) add(length int) wal.LSN { return w.write(length, 10, 0) }

func (w *writer) read(t *testing.T) wal.Extent { return w.readAs(t, wal.Log{Timeline: 1}) }

func (w *writer) readAs(t *testing.T, log wal.Log) wal.Extent {
	dir := t.TempDir()
	for i, name := range log.Segments(first, first+wal.SegmentSize) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), w.content[i*wal.SegmentSize:][:wal.SegmentSize], 0o600))
	}
	extent, err := New(dir, log, "42").Read(t.Context(), first+longPageHeader)
	require.NoError(t, err)
	return extent
}

func TestWhereTheWALEnds(t *testing.T) {
	for name, test := range map[string]struct {
		write     func(*writer) (end wal.LSN)
		continues bool
	}{
		"records that span pages and segments": {write: func(w *writer) wal.LSN {
			w.add(int(pageSize-w.at%pageSize) - 8) // the next header is split
			w.add(wal.SegmentSize)
			w.add(33)
			return w.at
		}},
		"a switch": {write: func(w *writer) wal.LSN {
			w.write(recordHeader, xlogManager, switchInfo)
			w.at = first + wal.SegmentSize
			w.add(50)
			return w.at
		}},
		"a record that a crash cut short": {write: func(w *writer) wal.LSN {
			previous := w.previous
			w.add(3 * pageSize)
			clear(w.content[2*pageSize:])
			w.at, w.previous = first+2*pageSize, previous
			w.beginPage(overwritesRecord, 0)
			w.add(50)
			return w.at
		}},
		"a record from an earlier use of the file": {write: func(w *writer) wal.LSN {
			w.previous = 64
			return w.add(50)
		}},
		"damage in the last record": {write: func(w *writer) wal.LSN {
			damaged := w.add(50)
			w.content[damaged-first+30]++
			return damaged
		}},
		"damage in the last but one": {continues: true, write: func(w *writer) wal.LSN {
			damaged := w.add(50)
			w.add(50)
			w.content[damaged-first+30]++
			return damaged
		}},
		"a length that is damaged": {continues: true, write: func(w *writer) wal.LSN {
			damaged := w.add(50)
			w.add(50)
			w.content[damaged-first+2] = 0xFF
			return damaged
		}},
		"a hole to the end of the segment": {continues: true, write: func(w *writer) wal.LSN {
			lost := w.add(wal.SegmentSize)
			w.add(50)
			clear(w.content[lost-first : wal.SegmentSize])
			return lost
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWriter()
			w.add(100)
			want := test.write(w)
			extent := w.read(t)
			assert.Equal(t, want.String(), extent.End.LSN.String())
			assert.Equal(t, test.continues, extent.Damaged)
		})
	}
}

func TestDamageToAnyFieldOfAPageHeaderShows(t *testing.T) {
	for _, offset := range []int{0, 1, flagsAt, timelineAt, addressAt, systemIDAt, sizesAt, sizesAt + 4, pageSize, pageSize + flagsAt, pageSize + timelineAt} {
		w := newWriter()
		w.add(2 * pageSize)
		w.add(50)
		w.content[offset] = 'X'
		assert.True(t, w.read(t).Damaged, "at offset %d", offset)
	}
}

// A promotion recycles the segments past its fork, and one may get its old number back on the new timeline.
func TestWhatTheOldTimelineWroteAfterTheForkIsNoDamage(t *testing.T) {
	w := newWriter()
	w.add(100)
	fork := w.add(wal.SegmentSize)
	w.add(50)
	clear(w.content[fork-first : wal.SegmentSize])
	extent := w.readAs(t, wal.Log{Timeline: 2, Forks: map[uint32]wal.LSN{1: fork}})
	assert.Equal(t, wal.Extent{End: wal.Position{Timeline: 2, LSN: fork}, Begun: fork}, extent)
}

func TestTheFirstPagesOfARecordAreNoDamage(t *testing.T) {
	w := newWriter()
	w.add(100)
	last := w.add(3 * pageSize)
	clear(w.content[2*pageSize:])
	extent := w.read(t)
	assert.Equal(t, last, extent.End.LSN)
	assert.True(t, EndsCleanlyAt(extent, first+2*pageSize))
	assert.False(t, EndsCleanlyAt(extent, first+3*pageSize))
}

func TestADamagedLengthDoesNotPassForTheFirstPageOfARecord(t *testing.T) {
	w := newWriter()
	w.add(100)
	last := w.add(50)
	w.content[last-first+2] = 0xFF
	assert.False(t, EndsCleanlyAt(w.read(t), w.at))
}
