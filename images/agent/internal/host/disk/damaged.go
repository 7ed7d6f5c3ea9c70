package disk

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"pgkeel/agent/internal/host/paths"
)

// ReadFile is os.ReadFile that tells a fault of the file, which is ErrDamaged, from one of the moment.
func ReadFile(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is %w: it is no regular file", path, ErrDamaged)
	}
	content, err := os.ReadFile(path)
	lasting := []unix.Errno{unix.EACCES, unix.EIO, unix.ELOOP, unix.EUCLEAN, unix.EBADMSG}
	if errno, ok := errors.AsType[unix.Errno](err); ok && slices.Contains(lasting, errno) {
		return nil, fmt.Errorf("%s is %w: %w", path, ErrDamaged, errno)
	}
	return content, err
}

// Recover is Load that sets a damaged file aside, and then returns the zero value.
func Recover[T any](path string) (T, error) {
	content, err := Load[T](path)
	if errors.Is(err, ErrDamaged) {
		err = SetAside(path, err)
	}
	return content, err
}

// Occasion names a directory for what is set aside now. The names sort by time.
func Occasion() string { return time.Now().UTC().Format("20060102T150405.000Z") }

// SetAside moves a file out of the way, and logs why. One that is not on the data disk goes to
// a directory "damaged" near it, so that it does not wait for that disk.
func SetAside(path string, why error) error {
	if _, err := os.Lstat(path); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	kept := filepath.Join(filepath.Dir(path), filepath.Base(paths.Damaged), Occasion(), filepath.Base(path))
	if name, ok := strings.CutPrefix(path, paths.DataDisk+"/"); ok {
		kept = filepath.Join(paths.Damaged, Occasion(), name)
	} else if name, ok := strings.CutPrefix(path, paths.Run+"/"); ok {
		kept = filepath.Join(paths.Run, filepath.Base(paths.Damaged), name)
		_ = os.RemoveAll(kept) // memory holds only the latest of each
	}
	err := os.MkdirAll(filepath.Dir(kept), 0o700)
	if err == nil {
		err = os.Rename(path, kept)
	}
	if err != nil {
		// A new name needs no free space, and no right to the file.
		kept = path + ".damaged-" + Occasion()
		err = os.Rename(path, kept)
	}
	if errors.Is(err, os.ErrNotExist) {
		return nil // another process was quicker
	} else if err != nil {
		return fmt.Errorf("%w, and cannot be set aside: %w", why, err)
	}
	log.Printf("%v; it is set aside as %s", why, kept)
	return SyncDir(filepath.Dir(path))
}

// Salvage is Load for a file whose last version but one is better than none. That takes the place of a damaged file.
func Salvage[T any](path string) (T, error) {
	content, err := Load[T](path)
	if !errors.Is(err, ErrDamaged) {
		return content, err
	}
	if err := SetAside(path, err); err != nil {
		return content, err
	}
	if earlier, _ := Load[*T](path + ".spare"); earlier != nil {
		return *earlier, Save(path, *earlier)
	}
	return content, nil
}

// EnsureDir makes a directory, and sets aside a file that is in its way.
func EnsureDir(path string) error {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		if err := SetAside(path, fmt.Errorf("%s is no directory", path)); err != nil {
			return err
		}
	}
	return os.MkdirAll(path, 0o700)
}
