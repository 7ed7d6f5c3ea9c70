package dump

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pgkeel/agent/internal/host/disk"
)

const (
	// stamp names a finished dump, and sorts by time.
	stamp = "20060102T150405Z"
	// unfinished starts the name of anything else. pg_dump writes its table of contents first, so a
	// part of a dump looks whole from inside.
	unfinished = ".unfinished-"
)

// directory is a folder of dumps. Only from pgkeel's own is anything removed.
type directory struct {
	dir string
	own bool
}

// begin returns an empty folder that only postgres can enter.
func (s directory) begin() (draft string, err error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return "", err
	}
	for _, name := range s.removable(func(name string) bool { return strings.HasPrefix(name, unfinished) }) {
		if err := discard(filepath.Join(s.dir, name)); err != nil {
			return "", err
		}
	}
	for moment := time.Now().UTC(); ; moment = moment.Add(time.Second) {
		name := moment.Format(stamp)
		if _, err := os.Lstat(filepath.Join(s.dir, name)); err == nil {
			continue
		}
		draft = filepath.Join(s.dir, unfinished+name)
		if err := os.Mkdir(draft, 0o700); !errors.Is(err, fs.ErrExist) {
			return draft, err
		}
	}
}

// finish gives the draft its name once all of it is on disk. Only then do the oldest dumps go.
func (s directory) finish(draft string, kept int) (path string, err error) {
	name := strings.TrimPrefix(filepath.Base(draft), unfinished)
	path = filepath.Join(s.dir, name)
	if err := disk.SyncAll(draft); err != nil {
		return "", err
	}
	if err := errors.Join(os.Rename(draft, path), disk.SyncDir(s.dir)); err != nil {
		return "", err
	}
	// The new one stays even if the clock has gone back.
	older := s.removable(func(other string) bool {
		_, err := time.Parse(stamp, other)
		return err == nil && other != name
	})
	for _, old := range older[:max(len(older)-max(kept-1, 0), 0)] {
		doomed := filepath.Join(s.dir, unfinished+old)
		if err := errors.Join(os.Rename(filepath.Join(s.dir, old), doomed), disk.SyncDir(s.dir), discard(doomed)); err != nil {
			return "", err
		}
	}
	return path, nil
}

// removable lists the wanted names in order.
func (s directory) removable(wanted func(name string) bool) (names []string) {
	if !s.own {
		return nil
	}
	entries, _ := os.ReadDir(s.dir) // writing there fails too, with a better error
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return slices.DeleteFunc(names, func(name string) bool { return !wanted(name) })
}

// discard tries twice, since a worker that is being killed can still add a file.
func discard(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	return os.RemoveAll(dir)
}

// folderOf turns any database's name into that of a file.
func folderOf(database string) string {
	return strings.NewReplacer("%", "%25", "/", "%2F").Replace(database) + ".dump"
}

// measure counts what it can see.
func measure(dir string) (megabytes float64, files int) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error { // the function returns no error
		if err == nil && info.Mode().IsRegular() {
			megabytes, files = megabytes+float64(info.Size())/1e6, files+1
		}
		return nil
	})
	return megabytes, files
}
