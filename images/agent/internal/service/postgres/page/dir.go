package page

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Dir is a data directory. Its server may be running, so any file may change or go at any time.
type Dir string

// Path is where that file is.
func (d Dir) Path(file File) string { return filepath.Join(string(d), string(file)) }

// Logged reports whether the file is a relation's own content, which the WAL keeps the same on every
// node. That is not so for its maps, nor for an unlogged relation.
func (d Dir) Logged(file File) bool {
	first, _, _ := strings.Cut(string(file), ".")
	_, err := os.Stat(d.Path(File(first + "_init")))
	name, _ := file.Name()
	return name.Fork == "" && errors.Is(err, fs.ErrNotExist)
}

// Sweep is one reading of every page.
type Sweep struct {
	Bytes int64
	// Suspect pages had a flaw when they were read. Look tells whether that lasts.
	Suspect []Place
	Blank   []Place
}

// Sweep reads every page once, and tells progress how many of the bytes it has been through.
func (d Dir) Sweep(ctx context.Context, progress func(done, total int64)) (Sweep, error) {
	var sweep Sweep
	files, total, err := d.files()
	if err != nil {
		return sweep, err
	}
	buffer := aligned(128 * Size)
	for _, file := range files {
		if err := d.sweepFile(ctx, file, buffer, &sweep); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return sweep, err
		}
		progress(min(sweep.Bytes, total), total)
	}
	return sweep, nil
}

func (d Dir) files() (files []File, size int64, err error) {
	roots := []string{"global", "base"}
	tablespaces, err := os.ReadDir(d.Path("pg_tblspc"))
	if err != nil {
		return nil, 0, err
	}
	for _, link := range tablespaces {
		// A location may hold anything else besides.
		entries, err := os.ReadDir(d.Path(File("pg_tblspc/" + link.Name())))
		if err != nil {
			return nil, 0, err
		}
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), "PG_") {
				roots = append(roots, "pg_tblspc/"+link.Name()+"/"+entry.Name())
			}
		}
	}
	for _, root := range roots {
		err := fs.WalkDir(os.DirFS(string(d)), root, func(path string, entry fs.DirEntry, err error) error {
			if _, paged := File(path).Name(); paged && err == nil {
				var info fs.FileInfo
				if info, err = entry.Info(); err == nil {
					files, size = append(files, File(path)), size+info.Size()
				}
			}
			if path != root && errors.Is(err, fs.ErrNotExist) {
				return nil // dropped meanwhile
			}
			return err
		})
		if err != nil {
			return nil, 0, err
		}
	}
	return files, size, nil
}

func (d Dir) sweepFile(ctx context.Context, file File, buffer []byte, sweep *Sweep) error {
	open, err := d.open(file)
	if err != nil {
		return err
	}
	defer open.Close()
	info, err := open.Stat()
	if err != nil {
		return err
	}
	name, _ := file.Name()
	at := Place{file, name.Segment * segmentBlocks}
	for offset := int64(0); offset < info.Size() && ctx.Err() == nil; offset += int64(len(buffer)) {
		length, failure := unix.Pread(int(open.Fd()), buffer, offset)
		if failure != nil { // Look finds out which of these pages are to blame
			length = int(min(int64(len(buffer)), info.Size()-offset))
		}
		for from := 0; from < length; from += Size {
			switch p := Page(buffer[from:min(from+Size, length)]); {
			case failure != nil || p.Flaw(at.Block) != Sound:
				sweep.Suspect = append(sweep.Suspect, at)
			case p.Blank():
				sweep.Blank = append(sweep.Blank, at)
			}
			at.Block++
		}
		sweep.Bytes += int64(length)
		if length < len(buffer) {
			break
		}
	}
	return ctx.Err()
}

// Look reads a page until it is sound or stays the same. One that is gone comes back empty.
func (d Dir) Look(at Place) (p Page, flaw Flaw, err error) {
	open, err := d.open(at.File)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, Sound, nil
	} else if err != nil {
		return nil, Sound, err
	}
	defer open.Close()
	for range 10 {
		last, buffer := p, aligned(Size)
		length, err := unix.Pread(int(open.Fd()), buffer, at.Offset())
		if errors.Is(err, unix.EIO) {
			return nil, Unreadable, nil
		} else if err != nil {
			return nil, Sound, &fs.PathError{Op: "read", Path: open.Name(), Err: err}
		}
		p = buffer[:length]
		if flaw = p.Flaw(at.Block); flaw == Sound || bytes.Equal(p, last) {
			break
		}
	}
	return p, flaw, nil
}

// open bypasses the kernel's cache, which may be sound while the disk is not, and is better left to
// the server. On ext4 such a read also waits for a write that is under way, so it sees no half of one.
func (d Dir) open(file File) (*os.File, error) {
	open, err := os.OpenFile(d.Path(file), os.O_RDONLY|unix.O_DIRECT, 0)
	if errors.Is(err, unix.EINVAL) {
		return os.Open(d.Path(file))
	}
	return open, err
}

// aligned returns memory that a read past the cache accepts.
func aligned(length int) []byte {
	buffer := make([]byte, length+Size)
	skip := -uintptr(unsafe.Pointer(&buffer[0])) % Size
	return buffer[skip:][:length]
}
