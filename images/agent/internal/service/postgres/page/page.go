// Package page reads the pages of a data directory, and tells whether they are as PostgreSQL wrote them.
//
// No packaged tool will do: pg_checksums needs a stopped server, and pg_basebackup and pgBackRest
// pass over a page whose header claims that it is new or has just been changed.
package page

import (
	"bytes"
	"encoding/binary"

	"pgkeel/agent/internal/model/wal"
)

// Size is PostgreSQL's default, which Debian keeps.
const Size = 8192

// Where the header has its fields.
const (
	// LSNSize is how much of a page LSN needs.
	LSNSize    = 8
	checksumAt = 8
	upperAt    = 14
)

// Page is a block as it was read. It is shorter than Size where the file ends early.
type Page []byte

// Flaw says what is wrong with a page, in words that follow "it".
type Flaw string

// The flaws. Only another node's copy shows that a page was Zeroed.
const (
	Sound      Flaw = ""
	Mismatch   Flaw = "fails its checksum"
	Short      Flaw = "is cut short"
	Unreadable Flaw = "cannot be read from the disk"
	Zeroed     Flaw = "has been overwritten with zeros"
)

var zeros [Size]byte

// Blank reports whether the page has nothing but zeros, as one has that was never used.
func (p Page) Blank() bool { return bytes.Equal(p, zeros[:len(p)]) }

// Flaw judges the page as that block of its relation.
func (p Page) Flaw(block uint32) Flaw {
	switch {
	case p.Blank():
		return Sound
	case len(p) < Size:
		return Short
	case binary.NativeEndian.Uint16(p[upperAt:]) == 0, binary.NativeEndian.Uint16(p[checksumAt:]) != p.checksum(block):
		return Mismatch
	default:
		return Sound
	}
}

// Proven reports whether the page has content, and the checksum of that content.
func (p Page) Proven(block uint32) bool { return !p.Blank() && p.Flaw(block) == Sound }

// LSN is where the WAL of the page's last change ends.
func (p Page) LSN() wal.LSN {
	if len(p) < LSNSize {
		return 0
	}
	return wal.LSN(binary.NativeEndian.Uint32(p))<<32 | wal.LSN(binary.NativeEndian.Uint32(p[4:]))
}

// seeds are fixed by PostgreSQL's file format, as is the rest of the checksum (storage/checksum_impl.h).
var seeds = [...]uint32{
	0x5B1F36E9, 0xB8525960, 0x02AB50AA, 0x1DE66D2A, 0x79FF467A, 0x9BB9F8A3, 0x217E7CD2, 0x83E13D2C,
	0xF8D4474F, 0xE39EB970, 0x42C6AE16, 0x993216FA, 0x7B093B5D, 0x98DAFF3C, 0xF718902A, 0x0B1C9CDB,
	0xE58F764B, 0x187636BC, 0x5D7B3BB1, 0xE73DE7DE, 0x92BEC979, 0xCCA6C0B2, 0x304A0979, 0x85AA43D4,
	0x783125BB, 0x6CA8EAA2, 0xE407EAC6, 0x4B5CFC3E, 0x9FBF8C76, 0x15CA20BE, 0xF2CA9FD3, 0x959BD756,
}

// checksum deals the page's words out to one hash for each seed, and folds the hashes together.
func (p Page) checksum(block uint32) uint16 {
	const prime, row = 16777619, 4 * len(seeds)
	var input [Size + 2*row]byte // two rows of zeros follow the page
	copy(input[:], p)
	clear(input[checksumAt : checksumAt+2])

	hashes := seeds
	for at := 0; at < len(input); at += row {
		words := (*[row]byte)(input[at:])
		for i := range hashes {
			mixed := hashes[i] ^ binary.NativeEndian.Uint32(words[4*i:])
			hashes[i] = mixed*prime ^ mixed>>17
		}
	}
	folded := block
	for _, hash := range hashes {
		folded ^= hash
	}
	return uint16(folded%65535 + 1)
}
