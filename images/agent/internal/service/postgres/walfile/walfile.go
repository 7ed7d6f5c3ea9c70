// Package walfile reads a pg_wal directory as recovery would, without changing it. pg_waldump would not do:
// it tells neither how much of a last record is there, nor whether more WAL follows a break.
package walfile

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"pgkeel/agent/internal/model/wal"
)

// The layout is that of access/xlog_internal.h and access/xlogrecord.h.
const (
	pageSize                          = 8192
	shortPageHeader, longPageHeader   = 24, 40
	flagsAt, addressAt, remainingAt   = 2, 8, 16
	timelineAt, systemIDAt, sizesAt   = 4, 24, 32
	continuesRecord, overwritesRecord = 0x1, 0x8
	longHeader, allFlags              = 0x2, 0xF
	// Each major version has a magic number of its own, which begins with this byte.
	magicFamily                          = 0xD1
	recordHeader, alignment              = 24, 8
	previousAt, infoAt, managerAt, sumAt = 8, 16, 17, 20
	xlogManager, switchInfo              = 0, 0x40
)

var (
	order      = binary.NativeEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Reader reads one directory. The first error ends all reading.
type Reader struct {
	dir      string
	log      wal.Log
	systemID string
	// magic is that of the first sound page. If another differs, either is damaged.
	magic      uint16
	mixedMagic bool
	err        error

	// window holds the bytes from windowAt on, and is short where the file is.
	window   []byte
	windowAt wal.LSN
	loaded   bool
}

// windowSize divides a segment.
const windowSize = 256 << 10

// New returns a reader of the WAL that the log describes, and that this cluster has written.
func New(dir string, log wal.Log, systemID string) *Reader {
	return &Reader{dir: dir, log: log, systemID: systemID}
}

// Read follows the records from one that starts at that position.
func (r *Reader) Read(ctx context.Context, from wal.LSN) (wal.Extent, error) {
	extent := wal.Extent{End: wal.Position{Timeline: r.log.Timeline, LSN: from}, Begun: from}
	// PostgreSQL checks a segment's first page, wherever in it it begins.
	if start := from - from%wal.SegmentSize; r.page(start) == nil {
		extent.Damaged = r.continuesAfter(from)
		return extent, r.err
	}
	for previous := wal.LSN(0); ctx.Err() == nil; {
		record := r.record(extent.Begun)
		switch {
		case record.state == whole && (previous == 0 || record.previous == previous):
			previous, extent.End.LSN, extent.Begun = record.start, record.end, record.end
			continue
		case record.state == abandoned:
			extent.Begun = record.end
			continue
		case record.state == cutShort:
			extent.Begun = record.end
		}
		extent.Damaged = r.continuesAfter(extent.End.LSN) || r.mixedMagic
		return extent, r.err
	}
	return extent, ctx.Err()
}

// EndsCleanlyAt reports whether all that was flushed up to that position can be read. A flush may stop within a
// record, but only at the end of a page.
func EndsCleanlyAt(extent wal.Extent, flushed wal.LSN) bool {
	return extent.End.LSN >= flushed || flushed%pageSize == 0 && extent.Begun >= flushed && !extent.Damaged
}

// continuesAfter reports whether a whole record follows the end. It looks at the rest of that segment,
// and at each later one whose first page belongs there.
func (r *Reader) continuesAfter(end wal.LSN) bool {
	for start := end - end%wal.SegmentSize; ; start += wal.SegmentSize {
		if start > end && r.page(start) == nil {
			if len(r.window) == 0 && start > end+wal.SegmentSize {
				return false
			}
			continue
		}
		for at := max(start, end-end%pageSize); at < start+wal.SegmentSize; at += pageSize {
			if r.hasRecordAfter(at, end) {
				return true
			}
		}
	}
}

func (r *Reader) hasRecordAfter(page, end wal.LSN) bool {
	for at := max(page+headerSize(page), end+alignment); at+recordHeader <= page+pageSize; at += alignment {
		content := r.page(page)
		if content == nil {
			return false
		}
		// A record from an earlier use of the file points much further back.
		previous := wal.LSN(order.Uint64(content[at-page+previousAt:]))
		if previous >= end && previous < at && r.record(at).state == whole {
			return true
		}
	}
	return false
}

type state int

const (
	invalid state = iota
	whole
	// cutShort lacks its later pages.
	cutShort
	// abandoned was cut short by a crash, and the server has gone on at its first missing page.
	abandoned
)

type record struct {
	state                state
	start, end, previous wal.LSN
}

func (r *Reader) record(from wal.LSN) record {
	broken, at := record{state: invalid, end: from}, from
	content := r.page(at - at%pageSize)
	if content == nil {
		return broken
	}
	if at%pageSize == 0 {
		at += headerSize(at)
	}
	start, length := at, int(order.Uint32(content[at%pageSize:]))
	if length < recordHeader {
		return broken
	}

	var header []byte
	var sum uint32
	for remaining := length; ; at += headerSize(at) {
		chunk := content[at%pageSize:]
		chunk = chunk[:min(len(chunk), remaining)]
		inHeader := min(recordHeader-len(header), len(chunk))
		header, sum = append(header, chunk[:inHeader]...), crc32.Update(sum, castagnoli, chunk[inHeader:])
		if at, remaining = at+wal.LSN(len(chunk)), remaining-len(chunk); remaining == 0 {
			break
		}
		switch content = r.page(at); {
		case content == nil:
			return record{state: cutShort, end: at}
		case order.Uint16(content[flagsAt:])&overwritesRecord != 0:
			return record{state: abandoned, end: at}
		case order.Uint16(content[flagsAt:])&continuesRecord == 0 || int(order.Uint32(content[remainingAt:])) != remaining:
			return broken
		}
	}
	if crc32.Update(sum, castagnoli, header[:sumAt]) != order.Uint32(header[sumAt:]) {
		return broken
	}
	unit := wal.LSN(alignment)
	if header[managerAt] == xlogManager && header[infoAt]&0xF0 == switchInfo {
		unit = wal.SegmentSize
	}
	return record{whole, start, (at + unit - 1) / unit * unit, wal.LSN(order.Uint64(header[previousAt:]))}
}

func headerSize(page wal.LSN) wal.LSN {
	if page%wal.SegmentSize == 0 {
		return longPageHeader
	}
	return shortPageHeader
}

// page returns nil unless the page is there, with a header that PostgreSQL would take at that position.
func (r *Reader) page(at wal.LSN) []byte {
	if start := at - at%windowSize; !r.loaded || start != r.windowAt {
		r.load(start)
	}
	offset := int(at - r.windowAt)
	if offset+pageSize > len(r.window) || !r.hasSoundHeader(r.window[offset:], at) {
		return nil
	}
	return r.window[offset : offset+pageSize]
}

// hasSoundHeader looks at every field, since no checksum covers them.
func (r *Reader) hasSoundHeader(page []byte, at wal.LSN) bool {
	magic, flags, timeline := order.Uint16(page), order.Uint16(page[flagsAt:]), order.Uint32(page[timelineAt:])
	long := headerSize(at) == longPageHeader
	left, earlier := r.log.Left(timeline)
	switch {
	case wal.LSN(order.Uint64(page[addressAt:])) != at, magic>>8 != magicFamily:
		return false
	case flags&^allFlags != 0, long != (flags&longHeader != 0), timeline == 0, timeline > r.log.Timeline:
		return false
	case earlier && left <= at:
		// A change of timeline recycles the old one's later segments, at times under the same number.
		return false
	case long && strconv.FormatUint(order.Uint64(page[systemIDAt:]), 10) != r.systemID:
		return false
	case long && (order.Uint32(page[sizesAt:]) != wal.SegmentSize || order.Uint32(page[sizesAt+4:]) != pageSize):
		return false
	case r.magic != 0 && magic != r.magic:
		r.mixedMagic = true
		return false
	}
	r.magic = magic
	return true
}

func (r *Reader) load(start wal.LSN) {
	buffer := slices.Grow(r.window[:0], windowSize)[:windowSize]
	clear(buffer)
	r.window, r.windowAt, r.loaded = buffer[:0], start, true
	if r.err != nil {
		return
	}
	file, err := os.Open(filepath.Join(r.dir, r.log.Segments(start, start)[0]))
	if err == nil {
		defer file.Close()
		var size int
		size, err = file.ReadAt(buffer, int64(start%wal.SegmentSize))
		r.window = buffer[:size]
	}
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, io.EOF) {
		r.err = err
	}
}
