package verify

import (
	"context"
	"errors"
	"log"
	"os"
	"slices"
	"time"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/model/wal"
	"pgkeel/agent/internal/service/postgres"
	"pgkeel/agent/internal/service/postgres/page"
)

const (
	data page.Dir = paths.Data
	// listed is how many blocks of one file are examined and named.
	listed = 100
)

type scan struct {
	config  spec.Config
	primary string
	// written is the position before which every change was in this node's files when the scan began.
	written wal.LSN
	// peers are the other nodes that have the same data, and answer.
	peers []string
}

// Scan checks every page of this node. Its server need not run.
func Scan(ctx context.Context, c spec.Config) Report {
	report, err := scanSteady(ctx, c)
	if err != nil {
		return Report{Node: c.Self, Unchecked: err.Error()}
	}
	return report
}

// scanSteady refuses a scan during which the data was replaced: files that are gone look clean.
func scanSteady(ctx context.Context, c spec.Config) (Report, error) {
	s := scan{config: c}
	before, err := s.begin(ctx)
	if err != nil {
		return Report{}, err
	}
	report, err := s.run(ctx)
	if err != nil {
		return report, err
	}
	after, err := s.begin(ctx)
	if err == nil && !os.SameFile(before, after) {
		err = errors.New("it was cloned meanwhile")
	}
	return report, err
}

func (s *scan) begin(ctx context.Context) (os.FileInfo, error) {
	state, err := disk.Load[report.State](paths.State)
	if err != nil {
		return nil, err
	} else if state.Rebuilding {
		return nil, errors.New("it is being cloned or rewound")
	}
	checksums, written, err := postgres.PageState(ctx)
	if err != nil {
		return nil, err
	} else if !checksums {
		return nil, errors.New("data_checksums is off there")
	}
	s.primary, s.written = state.Record.Primary, written
	if s.config.IsWitness() {
		s.primary = s.config.Self
	}
	return os.Stat(paths.Data)
}

func (s *scan) run(ctx context.Context) (Report, error) {
	c := s.config
	sweep, err := data.Sweep(ctx, progress(c.Self))
	report := Report{Node: c.Self, Bytes: sweep.Bytes}
	if err != nil {
		return report, err
	}
	for _, name := range c.DataNodes() {
		if !c.IsWitness() && name != c.Self && postgres.Answers(ctx, c, name) {
			s.peers = append(s.peers, name)
		}
	}
	running := postgres.Answers(ctx, c, c.Self)
	suspects := sweep.Suspect
	if running { // before it is consistent, a server may lack pages that its control file promises
		suspects = append(suspects, s.usedElsewhere(ctx, sweep.Blank)...)
	}
	if len(suspects) == 0 {
		return report, ctx.Err()
	}

	// A crash, a clone or a rewind can leave a torn page on disk, of which recovery has put a whole one in memory.
	log.Printf("%s: writing checkpoints, to take a second look at %d of its pages.", c.Self, len(suspects))
	report.Unsettled = !running || !s.flush(ctx, c.Self)
	s.peers = slices.DeleteFunc(s.peers, func(name string) bool { return !s.flush(ctx, name) })

	byFile := map[page.File][]page.Place{}
	var files []page.File
	for _, at := range suspects {
		if byFile[at.File] == nil {
			files = append(files, at.File)
		}
		byFile[at.File] = append(byFile[at.File], at)
	}
	for _, file := range files {
		damage, err := s.examine(ctx, byFile[file])
		if err != nil {
			return report, err
		} else if len(damage.Blocks) > 0 {
			report.Damage = append(report.Damage, damage)
		}
	}
	if running {
		s.peers = append(s.peers, c.Self) // last, since its catalog may be what is damaged
	}
	Name(ctx, c, report.Damage, s.peers...)
	return report, ctx.Err()
}

func (s *scan) flush(ctx context.Context, node string) bool {
	_, err := postgres.Flush(ctx, s.config, s.primary, node)
	if err != nil {
		log.Printf("%s: %v", s.config.Self, err)
	}
	return err == nil
}

// old reports whether this node must have written the page too. Positions within the first
// segment are not real: an index has them while it is built.
func (s *scan) old(theirs page.Page) bool {
	return theirs.LSN() >= wal.SegmentSize && theirs.LSN() < s.written
}

// usedElsewhere picks the blank pages that should not be. No checksum tells them from unused ones.
func (s *scan) usedElsewhere(ctx context.Context, blank []page.Place) (used []page.Place) {
	for batch := range slices.Chunk(blank, 10000) {
		old := make([]bool, len(batch))
		for _, peer := range s.peers {
			for i, header := range s.read(ctx, peer, batch, page.LSNSize) {
				old[i] = old[i] || s.old(header)
			}
		}
		for i, at := range batch {
			if old[i] && data.Logged(at.File) {
				used = append(used, at)
			}
		}
	}
	return used
}

// read returns nothing if the peer fails, which is for that node's own scan to report.
func (s *scan) read(ctx context.Context, peer string, places []page.Place, length int) []page.Page {
	pages, err := postgres.ReadPages(ctx, s.config, peer, places, length)
	if err != nil {
		log.Printf("%s: %v", s.config.Self, err)
	}
	return pages
}

// examine takes the second look at the suspects of one file.
func (s *scan) examine(ctx context.Context, suspects []page.Place) (Damage, error) {
	damage := Damage{File: suspects[0].File, Logged: data.Logged(suspects[0].File)}
	for batch := range slices.Chunk(suspects, listed) {
		if len(damage.Blocks) >= listed {
			damage.More += len(batch)
			continue
		}
		copies := map[string][]page.Page{}
		for _, peer := range s.peers {
			copies[peer] = s.read(ctx, peer, batch, page.Size)
		}
		for i, at := range batch {
			own, flaw, err := data.Look(at)
			if err != nil {
				return damage, err
			}
			block := Block{Number: at.Block, Flaw: flaw}
			for _, peer := range s.peers {
				if damage.Logged && copies[peer] != nil {
					s.compare(&block, own, peer, copies[peer][i])
				}
			}
			if block.Flaw != page.Sound {
				damage.Blocks = append(damage.Blocks, block)
			}
		}
	}
	return damage, nil
}

func (s *scan) compare(block *Block, own page.Page, peer string, theirs page.Page) {
	zeroed := func(p page.Page) bool { return len(p) > 0 && p.Blank() }
	block.ZerosElsewhere = block.ZerosElsewhere || zeroed(theirs)
	if !theirs.Proven(block.Number) {
		return
	}
	block.Donor = peer
	if zeroed(own) && s.old(theirs) {
		block.Flaw = page.Zeroed
	}
}

func progress(node string) func(done, total int64) {
	last := time.Now()
	return func(done, total int64) {
		if time.Since(last) > 10*time.Second && total > 0 {
			last = time.Now()
			log.Printf("%s: %d %% of %d MB read.", node, 100*done/total, total>>20)
		}
	}
}
