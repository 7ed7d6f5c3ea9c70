package datadir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
)

// A tablespace's location may hold other things besides the directory that PostgreSQL makes in it.
var versionDirectory = regexp.MustCompile(`^PG_\d+_\d+$`)

func contents(location string) (dirs []string) {
	entries, _ := os.ReadDir(location) // what cannot be listed cannot be moved, and stays
	for _, entry := range entries {
		if versionDirectory.MatchString(entry.Name()) {
			dirs = append(dirs, filepath.Join(location, entry.Name()))
		}
	}
	return dirs
}

func inUse(location string) bool { return len(contents(location)) > 0 }

func moveContents(from, to string) error {
	for _, dir := range contents(from) {
		if err := os.MkdirAll(to, 0o700); err != nil {
			return err
		}
		if err := os.Rename(dir, filepath.Join(to, filepath.Base(dir))); err != nil {
			return err
		}
	}
	return nil
}

// links maps those in a directory that lead to an absolute path to that path.
func links(dir string) map[string]string {
	found := map[string]string{}
	entries, _ := os.ReadDir(dir) // damaged data may have no such directory
	for _, entry := range entries {
		link := filepath.Join(dir, entry.Name())
		if target, _ := os.Readlink(link); filepath.IsAbs(target) {
			found[link] = target
		}
	}
	return found
}

func within(path, dir string) bool { return strings.HasPrefix(path+"/", dir+"/") }

// relink returns once the files that the link will lead to are there for good.
func relink(link, target string) error {
	if err := disk.SyncAll(filepath.Dir(link)); err != nil {
		return err
	}
	return errors.Join(renameio.Symlink(target, link), disk.SyncDir(filepath.Dir(link)))
}

// gatherTablespaces moves a copy's tablespaces into its directory. Their links become relative, which
// marks them as done, and lets the copy be taken elsewhere.
func (v volume) gatherTablespaces(dir string) error {
	for link, location := range links(dir + "/data/pg_tblspc") {
		if data := v.path(paths.Data); within(location, data) {
			location = dir + "/data" + strings.TrimPrefix(location, data)
		}
		home := filepath.Join("tablespaces", filepath.Base(link))
		if err := moveContents(location, filepath.Join(dir, home)); err != nil {
			return err
		}
		if err := relink(link, "../../"+home); err != nil {
			return err
		}
	}
	return nil
}

func checkLocations(locations []string) error {
	for _, location := range locations {
		if !within(location, paths.DataDisk) {
			return fmt.Errorf("the tablespace in %s is not on the data disk: on the primary, move its tables to one under %s, and drop it", location, paths.DataDisk)
		}
	}
	return nil
}

// detours maps the locations that pg_basebackup would refuse, as not empty, to others that it can fill.
func detours(locations []string) map[string]string {
	found := map[string]string{}
	for i, location := range locations {
		entries, _ := os.ReadDir(location) // pg_basebackup makes one that is missing
		holdsAnother := slices.ContainsFunc(locations, func(other string) bool { return other != location && within(other, location) })
		if len(entries) > 0 || holdsAnother || within(location, paths.Data) {
			found[location] = fmt.Sprint(cloning, "/", i)
		}
	}
	return found
}

// endDetours moves a clone's tablespaces to where the primary has them.
func endDetours(detours map[string]string) error {
	for link, target := range links(paths.Data + "/pg_tblspc") {
		for location, detour := range detours {
			if detour != target {
				continue
			}
			if err := moveContents(detour, location); err != nil {
				return err
			}
			if err := relink(link, location); err != nil {
				return err
			}
		}
	}
	return nil
}

// makeLocations lets a node replay the creation of tablespaces that it has missed.
func makeLocations(locations []string) (err error) {
	for _, location := range locations {
		if within(location, paths.DataDisk) {
			err = errors.Join(err, os.MkdirAll(location, 0o700))
		}
	}
	return err
}
