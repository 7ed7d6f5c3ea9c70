package backup

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/program"
	"pgkeel/agent/internal/model/wal"
)

// recordedMark ends the name of a file that lies beside a history file in the archive, and says that the
// recorded primary has archived that.
const recordedMark = ".recorded"

// timeline is what the archive holds of one.
type timeline struct {
	wal.Log
	recorded bool
	// last is its highest segment, if it has any. stored is when that arrived, or else its history file.
	last   string
	stored int64
	// arrivals has the same for the segments that lie beside the last.
	arrivals []int64
}

// lineage is the way through the archive that the recorded primaries took.
type lineage struct {
	wal.Log
	// last is the highest segment on that way.
	last string
}

// holds reports whether the backup lies on the way, from its start to its end.
func (l lineage) holds(backup set) bool { return l.Continues(backup.end()) }

// chooseLineage takes the highest timeline that is no stray. Earlier releases also archived the timeline of a
// standby that someone had promoted by hand, and PostgreSQL would follow that.
func chooseLineage(timelines map[uint32]timeline, newest set) lineage {
	chosen := timelines[newest.end().Timeline]
	for number, t := range timelines {
		if number > chosen.Timeline && !t.isStray(timelines, newest) {
			chosen = t
		}
	}
	if chosen.last != "" {
		return lineage{chosen.Log, chosen.last}
	}
	last := newest.Archive.Stop
	for earlier := range chosen.Forks {
		// A deposed primary may have gone on beyond the fork.
		if left, _ := chosen.Left(earlier); wal.StartOf(timelines[earlier].last)+wal.SegmentSize <= left {
			last = max(last, timelines[earlier].last)
		}
	}
	return lineage{chosen.Log, last}
}

// isStray takes a timeline without the mark for one if the primary that it forked from has outlived it.
func (t timeline) isStray(timelines map[uint32]timeline, newest set) bool {
	if t.recorded || len(t.Forks) == 0 {
		return !t.recorded
	}
	parent := timelines[slices.Max(slices.Collect(maps.Keys(t.Forks)))]
	reached := max(wal.StartOf(t.last), t.Begin()-t.Begin()%wal.SegmentSize)
	return !t.Continues(newest.end()) || parent.last != "" && wal.StartOf(parent.last) >= reached && parent.stored >= t.stored
}

// lineage needs a repository with a backup.
func (r Repository) lineage(ctx context.Context, held contents) (lineage, error) {
	timelines, err := r.timelines(ctx, held)
	if err != nil {
		return lineage{}, err
	}
	return chooseLineage(timelines, held.Backup[len(held.Backup)-1]), nil
}

// timelines returns the newest backup's, and all later ones.
func (r Repository) timelines(ctx context.Context, held contents) (map[uint32]timeline, error) {
	archive := r.archivePath(held)
	files, err := r.list(ctx, archive)
	if err != nil {
		return nil, err
	}
	own := held.Backup[len(held.Backup)-1].end().Timeline
	timelines := map[uint32]timeline{own: {Log: wal.Log{Timeline: own}}}
	for name, file := range files {
		if number, isHistory := wal.HistoryOf(name); isHistory && number >= own {
			_, recorded := files[name[:8]+recordedMark]
			t := timeline{Log: wal.Log{Timeline: number}, recorded: recorded, stored: file.Time}
			history, err := r.run(ctx, "repo-get", path.Join(archive, name))
			if err == nil {
				t.Forks, err = wal.ParseHistory(history)
			}
			if err != nil {
				return nil, fmt.Errorf("reading %s of %s: %w", name, r, err)
			}
			timelines[number] = t
		}
	}
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(files))) {
		if number, isDir := segmentDirOf(dir); isDir && number >= own && timelines[number].last == "" {
			segments, err := r.list(ctx, path.Join(archive, dir))
			if err != nil {
				return nil, err
			}
			t := timelines[number]
			for name, file := range segments {
				segment, _, _ := strings.Cut(name, "-")
				if !wal.IsSegment(segment) || strings.HasSuffix(name, ".tmp") {
					continue
				}
				if t.arrivals = append(t.arrivals, file.Time); segment > t.last {
					t.last, t.stored = segment, file.Time
				}
			}
			timelines[number] = t
		}
	}
	return timelines, nil
}

// segmentDirOf returns the timeline of a directory of the archive, whose name is the start of its segments' names.
func segmentDirOf(name string) (timeline uint32, isDir bool) {
	if !wal.IsSegment(name + "00000000") {
		return 0, false
	}
	return wal.TimelineOf(name), true
}

// pushHistory archives the history file of a timeline that the recorded primary descends from. PostgreSQL
// asks for that before any of the timeline's segments.
func (r Repository) pushHistory(ctx context.Context, name string) error {
	if err := r.removeStray(ctx, name); err != nil {
		return err
	}
	if err := r.pushFile(ctx, path.Join(walDir, name)); err != nil {
		return err
	}
	mark := path.Join(paths.Run, name[:8]+recordedMark)
	if err := os.WriteFile(mark, []byte(r.config.Self+"\n"), 0o600); err != nil {
		return err
	}
	defer os.Remove(mark)
	return r.pushFile(ctx, mark)
}

// removeStray clears the segments of another timeline with the same number, which would block this one's.
// A stray acknowledges no commit, so none is lost with them.
func (r Repository) removeStray(ctx context.Context, name string) error {
	held, err := r.contents(ctx)
	if err != nil {
		return err
	}
	archive := r.archivePath(held)
	files, err := r.list(ctx, archive)
	if _, taken := files[name]; err != nil || !taken {
		return err
	}
	archived, err := r.run(ctx, "repo-get", path.Join(archive, name))
	if err != nil {
		return err
	}
	own, err := os.ReadFile(path.Join(walDir, name))
	if err != nil || string(own) == archived {
		return err
	}
	_, recorded := files[name[:8]+recordedMark]
	if recorded || slices.ContainsFunc(held.Backup, func(backup set) bool { return strings.HasPrefix(backup.Archive.Stop, name[:8]) }) {
		return fmt.Errorf("%s has another %s, from an earlier primary whose commits this node may lack: see the runbook on archiving", r, name)
	}
	for dir := range files {
		if _, isDir := segmentDirOf(dir); isDir && dir[:8] == name[:8] {
			if err := r.removeDir(ctx, path.Join(archive, dir)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r Repository) removeDir(ctx context.Context, dir string) (err error) {
	command := []string{"repo-rm", "--recurse", dir}
	if r.bucket != nil {
		_, err = r.run(ctx, command...)
	} else {
		// This command of pgBackRest does not reach another host by itself.
		_, err = program.Run(ctx, ssh, "--", r.config.Witness(), pgbackrest+" "+conf.ShellWords(r.arguments(command...)...))
	}
	return err
}
