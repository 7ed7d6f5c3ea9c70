package datadir

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/wal"
	"pgkeel/agent/internal/ops/backup"
	"pgkeel/agent/internal/service/postgres"
)

const (
	walDir = paths.Data + "/pg_wal"
	// arriving holds files until they are whole and checked.
	arriving = paths.DataDisk + "/fetched-wal"
	// batch is how many segments are fetched ahead of replay.
	batch = 16
)

// pursuit is what one batch has to know of those before it.
type pursuit struct {
	// from and to span the last batch, and gap is how much was missing before the first.
	from, to wal.LSN
	gap      uint64
	ended    time.Time
}

// FetchWAL gives the running standby the next WAL that the primary no longer has. PostgreSQL has no
// restore_command, since it would then wait for the repository before it streams or is promoted, and follow
// any timeline that it finds there. This names each file, and ends without an error once the primary is in doubt.
func (d *Directory) FetchWAL(ctx context.Context) error {
	v := d.view()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		d.await(ctx, func(now decide.View) bool {
			return !now.FollowsPrimary() || now.State.Record.Epoch != v.State.Record.Epoch
		})
		cancel()
	}()
	err := d.fetchBatch(ctx, v)
	if ctx.Err() != nil {
		d.pursuit = pursuit{}
		return nil
	} else if err != nil {
		d.pursuit, d.onlyOutdated = pursuit{}, true
	}
	return err
}

func (d *Directory) fetchBatch(ctx context.Context, v decide.View) error {
	primary, _ := v.ReportOf(v.State.Record.Primary)
	history, last, from := primary.Server.Log, d.pursuit, v.Server.Flushed
	if time.Since(last.ended) > 10*time.Minute {
		last = pursuit{}
	}
	// After a rewind the server does not answer, and so cannot tell how far it is.
	silent := v.Server.Phase != report.Running
	if silent {
		from = max(v.State.Rewound.LSN, last.to)
	}
	gap, to := from.Behind(history.Oldest), min(history.Oldest, from-from%wal.SegmentSize+batch*wal.SegmentSize)
	if last.gap == 0 {
		last.gap = gap
	}
	switch {
	case gap == 0: // all that is left is to replay
	case from == last.from:
		return fmt.Errorf("the archive's WAL does not get replay past %s", from)
	case gap > 2*last.gap+4*batch*wal.SegmentSize:
		return errors.New("the primary writes WAL faster than it comes from the archive")
	default:
		held := from
		if silent {
			held = 0
		}
		if err := d.fetch(ctx, v.State, history, history.Segments(from, to-1), held); err != nil {
			return err
		}
	}

	replaying, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	d.await(replaying, func(now decide.View) bool {
		return now.Server.Phase == report.Running && (silent || now.Server.Flushed > from)
	})
	d.pursuit = pursuit{from, to, last.gap, time.Now()}
	return nil
}

func (d *Directory) await(ctx context.Context, met func(decide.View) bool) {
	for ctx.Err() == nil && !met(d.view()) {
		time.Sleep(20 * time.Millisecond)
	}
}

// fetch puts segments of the primary's history into pg_wal. The node's own WAL, which ends at held, must be part of them.
func (d *Directory) fetch(ctx context.Context, state report.State, history wal.Log, segments []string, held wal.LSN) error {
	if !d.config.Backup.Enabled {
		return errors.New("backups are off, so there is no archive")
	}
	if err := errors.Join(os.RemoveAll(arriving), os.Mkdir(arriving, 0o700)); err != nil {
		return err
	}
	defer os.RemoveAll(arriving)
	if used, err := disk.UsedWith(paths.DataDisk, int64(len(segments))*wal.SegmentSize); err != nil || used >= disk.Full {
		return errors.Join(fmt.Errorf("there is too little free space for %d segments of WAL", len(segments)), err)
	}
	primary, archive := state.Record.Primary, backup.Own(d.config, state.Record.SystemID, state.Lineage)
	locations, err := postgres.Tablespaces(ctx, d.config, primary)
	if err := errors.Join(err, makeLocations(locations)); err != nil {
		return err
	}

	timelines := []uint32{history.Timeline}
	for _, name := range segments {
		timelines = append(timelines, wal.TimelineOf(name))
	}
	for _, timeline := range slices.Compact(slices.Sorted(slices.Values(timelines))) {
		if err := d.learnTimeline(ctx, primary, archive, timeline); err != nil {
			return err
		}
	}

	group, fetching := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for _, name := range segments {
		group.Go(func() error { return archive.Get(fetching, name, filepath.Join(arriving, name)) })
	}
	if err := errors.Join(group.Wait(), disk.SyncAll(arriving)); err != nil {
		return err
	}
	if err := checkContinues(filepath.Join(walDir, segments[0]), filepath.Join(arriving, segments[0]), int(held%wal.SegmentSize)); err != nil {
		return err
	}
	for _, name := range segments {
		if err := place(name); err != nil {
			return err
		}
	}
	log.Printf("fetched WAL from %s to %s from the archive", segments[0], segments[len(segments)-1])
	return disk.SyncAll(walDir)
}

// learnTimeline takes a history file from the primary, and refuses an archive in which a stray server has used that number.
func (d *Directory) learnTimeline(ctx context.Context, primary string, archive backup.Repository, timeline uint32) error {
	if timeline == 1 {
		return nil
	}
	name := fmt.Sprintf("%08X.history", timeline)
	text, err := postgres.ReadHistory(ctx, d.config, primary, name)
	if err != nil {
		return err
	}
	switch err := archive.Get(ctx, name, filepath.Join(arriving, name)); {
	case errors.Is(err, backup.ErrNotArchived):
	case err != nil:
		return err
	default:
		if archived, err := os.ReadFile(filepath.Join(arriving, name)); err != nil || string(archived) != text {
			return errors.Join(fmt.Errorf("the archive's timeline %d is not that of %s", timeline, primary), err)
		}
	}
	if exists(filepath.Join(walDir, name)) {
		return nil
	}
	_, err = conf.Files{filepath.Join(walDir, name): text}.Write()
	return err
}

// checkContinues refuses a segment that would overwrite the first bytes of the node's own with others.
func checkContinues(own, fetched string, length int) error {
	old, err := os.ReadFile(own)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	next, nextErr := os.ReadFile(fetched)
	if err := errors.Join(err, nextErr); err != nil {
		return err
	}
	if length = min(length, len(old), len(next)); !bytes.Equal(old[:length], next[:length]) {
		return fmt.Errorf("the archive's %s differs from this node's", filepath.Base(own))
	}
	return nil
}

// place marks the segment as archived, so that it goes as soon as it is replayed.
func place(name string) error {
	if err := os.Rename(filepath.Join(arriving, name), filepath.Join(walDir, name)); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(walDir, "archive_status", name+".done"), nil, 0o600)
}
