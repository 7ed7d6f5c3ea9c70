package page

import (
	"fmt"
	"regexp"
	"strconv"
)

// segmentBlocks is how many blocks a file holds before the relation goes on in the next.
const segmentBlocks = 1 << 30 / Size

// File is the path of a relation's file within the data directory.
type File string

// Temporary tables do not match: they live no longer than their session, and have no other copy.
var fileName = regexp.MustCompile(`^(?:global|(?:base|pg_tblspc/(\d+)/PG_\w+)/(\d+))/(\d+)(?:_(fsm|vm|init))?(?:\.(\d+))?$`)

// Name is what a file's path tells. Tablespace is zero for the default, and Database for a shared catalog.
type Name struct {
	Tablespace, Database, Node uint32
	// Fork is empty for the relation's own content.
	Fork    string
	Segment uint32
}

// Name reports false for a file that has no pages.
func (f File) Name() (Name, bool) {
	parts := fileName.FindStringSubmatch(string(f))
	if parts == nil {
		return Name{}, false
	}
	number := func(digits string) uint32 {
		value, _ := strconv.ParseUint(digits, 10, 32) // a part that is left out is zero
		return uint32(value)
	}
	return Name{number(parts[1]), number(parts[2]), number(parts[3]), parts[4], number(parts[5])}, true
}

// Place is where a page belongs. Block counts from the start of the relation, as PostgreSQL's messages do.
type Place struct {
	File  File
	Block uint32
}

// Locate finds a block from the relation's first file, which is the one that PostgreSQL's messages name.
func Locate(first File, block uint32) Place {
	if segment := block / segmentBlocks; segment > 0 {
		first = File(fmt.Sprintf("%s.%d", first, segment))
	}
	return Place{first, block}
}

// Offset is where in its file the page begins.
func (p Place) Offset() int64 { return int64(p.Block%segmentBlocks) * Size }

func (p Place) String() string { return fmt.Sprintf("block %d of %s", p.Block, p.File) }
