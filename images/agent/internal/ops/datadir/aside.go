package datadir

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
)

// volume is the data disk. A copy that is set aside on it is a directory with data, tablespaces and a note.
type volume string

const dataDisk volume = paths.DataDisk

func (v volume) path(standard string) string {
	return string(v) + strings.TrimPrefix(standard, paths.DataDisk)
}

// fate is what becomes of data that is replaced. Its value is where that goes, with * for the time.
type fate string

const (
	// outdated data stays until the clone is complete, if there is room for both.
	outdated fate = paths.Data + ".outdated-*"
	// damaged data stays until there is newer, or the room is needed.
	damaged fate = paths.Damaged + "/*-data"
	// kept data is never removed.
	kept fate = paths.Kept + "/*"
)

const noteFile = "why.txt"

// copies returns those with that fate, the oldest first.
func (v volume) copies(of fate) []string {
	found, _ := filepath.Glob(v.path(string(of))) // fails only for a bad pattern
	return found
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, os.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
}

// holdsData tells a copy from the note that a move leaves if it is interrupted at once.
func holdsData(dir string) bool { return exists(dir+"/data") || exists(dir+"/tablespaces") }

// setAside leaves no data directory, and no tablespace's files in its own locations or in those given.
// It may be interrupted at any point, and run again.
func (v volume) setAside(to fate, why string, locations []string) error {
	data := v.path(paths.Data)
	if !exists(data) {
		for _, dir := range slices.Concat(v.copies(kept), v.copies(damaged), v.copies(outdated)) {
			if err := v.gatherTablespaces(dir); err != nil {
				return err
			}
		}
	}
	if !exists(data) && !slices.ContainsFunc(locations, inUse) {
		return nil
	}

	earlier, dir := v.copies(to), strings.Replace(v.path(string(to)), "*", disk.Occasion(), 1)
	err := v.move(dir, why, locations)
	if errors.Is(err, syscall.ENOSPC) && to != kept {
		log.Print("the data disk is full, so the old data is removed")
		return errors.Join(os.RemoveAll(dir), v.erase(locations))
	} else if err != nil {
		if !holdsData(dir) {
			err = errors.Join(err, os.RemoveAll(dir))
		}
		return fmt.Errorf("moving the old data to %s: %w", dir, err)
	}
	log.Printf("the old data is set aside in %s: %s", dir, why)
	if to == kept {
		return nil
	}
	return remove(earlier...)
}

func (v volume) move(dir, why string, locations []string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	note := fmt.Sprintf("%s\nSet aside at %s. Do not start PostgreSQL on this copy: see `pgkeel kept`.\n", why, time.Now().UTC().Format(time.RFC3339))
	if err := errors.Join(os.WriteFile(filepath.Join(dir, noteFile), []byte(note), 0o600), disk.SyncAll(dir)); err != nil {
		return err
	}
	if data := v.path(paths.Data); exists(data) {
		_ = os.Chmod(data, 0o700) // if that is the damage, it would stop the move
		if err := os.Rename(data, filepath.Join(dir, "data")); err != nil {
			return err
		}
	}
	if err := errors.Join(disk.SyncAll(dir), v.gatherTablespaces(dir)); err != nil {
		return err
	}
	// What no link leads to is left from data that was removed by hand, or whose links are damaged.
	for i, location := range locations {
		if err := moveContents(location, filepath.Join(dir, "tablespaces", fmt.Sprint("unlinked-", i))); err != nil {
			return err
		}
	}
	return disk.SyncAll(dir)
}

// erase removes the data directory, and the tablespaces' files in its own locations and in those given.
func (v volume) erase(locations []string) error {
	data := v.path(paths.Data)
	for _, location := range links(data + "/pg_tblspc") {
		locations = append(locations, location)
	}
	for _, location := range locations {
		if err := remove(contents(location)...); err != nil {
			return err
		}
	}
	return os.RemoveAll(data)
}

func remove(dirs ...string) (err error) {
	for _, dir := range dirs {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	return err
}

// makeRoom gives up the copies that need not stay, until that many bytes leave the disk fit to work.
func (v volume) makeRoom(need int64) error {
	for _, dir := range slices.Concat(v.copies(outdated), v.copies(damaged)) {
		if used, err := disk.UsedWith(string(v), need); err != nil || used <= disk.Crowded {
			return err
		}
		log.Printf("removing %s, since the data disk is short of free space", dir)
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
	}
	return nil
}

// Relieve removes damaged data that was set aside, before it would fill the disk.
func Relieve() error {
	if !exists(paths.Data) || exists(cloning) {
		return nil // a clone sees to that itself
	}
	return dataDisk.makeRoom(0)
}
