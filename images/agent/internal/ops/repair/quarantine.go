package repair

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/service/postgres/page"
)

const data page.Dir = paths.Data

// quarantine is a directory for the damaged files of one occasion. Only a human removes it.
type quarantine struct{ data, dir page.Dir }

func newQuarantine() quarantine {
	return quarantine{data, page.Dir(filepath.Join(paths.Damaged, disk.Occasion()))}
}

// Quarantined returns the directories of all occasions, the oldest first.
func Quarantined() []string {
	dirs, _ := filepath.Glob(paths.Damaged + "/*") // fails only for a bad pattern
	return dirs
}

// link keeps the files of a data directory that is about to go. It reads nothing, and takes no space.
func (q quarantine) link(files []page.File) error {
	for _, file := range files {
		if _, err := os.Stat(q.data.Path(file)); errors.Is(err, fs.ErrNotExist) {
			continue // dropped meanwhile
		}
		if err := q.put(file, func(kept string) error { return os.Link(q.data.Path(file), kept) }); err != nil {
			return err
		}
	}
	return nil
}

// duplicate keeps a file that stays in use.
func (q quarantine) duplicate(file page.File) error {
	return q.viaCopy(file, func(*os.File) error { return nil })
}

// exchange keeps a file, and puts an edited copy in its place. The data directory changes in one
// step, so an interruption leaves it with the one or the other.
func (q quarantine) exchange(file page.File, edit func(*os.File) error) error {
	return q.viaCopy(file, func(draft *os.File) error {
		if err := errors.Join(edit(draft), draft.Sync()); err != nil {
			return err
		}
		return unix.Renameat2(unix.AT_FDCWD, draft.Name(), unix.AT_FDCWD, q.data.Path(file), unix.RENAME_EXCHANGE)
	})
}

func (q quarantine) viaCopy(file page.File, then func(draft *os.File) error) error {
	return q.put(file, func(kept string) error {
		original, err := os.Open(q.data.Path(file))
		if err != nil {
			return err
		}
		defer original.Close()
		draft, err := os.OpenFile(kept+".part", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		defer draft.Close()
		if _, err = io.Copy(draft, original); err == nil {
			err = then(draft)
		}
		if err != nil {
			return errors.Join(err, os.Remove(draft.Name())) // it may be what has filled the disk
		}
		return os.Rename(draft.Name(), kept)
	})
}

func (q quarantine) put(file page.File, create func(kept string) error) error {
	kept := q.dir.Path(file)
	err := os.MkdirAll(filepath.Dir(kept), 0o700)
	if err == nil {
		err = create(kept)
	}
	if err != nil {
		return fmt.Errorf("saving the damaged %s: %w", file, err)
	}
	log.Printf("the damaged %s is kept as %s", file, kept)
	return disk.SyncAll(kept)
}
