// Package disk keeps small documents on the data disk, also when it is full or loses power.
package disk

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	// format is the newest version of the agent's files that it understands.
	format = 1
	block  = 4096
)

type envelope[T any] struct {
	Format  int `json:"format"`
	Content T   `json:"content"`
}

// Load returns the zero value if there is no such file.
func Load[T any](path string) (T, error) {
	var stored envelope[T]
	document, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return stored.Content, nil
	} else if err != nil {
		return stored.Content, err
	}
	err = json.Unmarshal(document, &stored)
	if stored.Format > format {
		return stored.Content, fmt.Errorf("%s has format %d, and this agent reads up to %d: use a newer image", path, stored.Format, format)
	} else if err != nil {
		return stored.Content, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return stored.Content, nil
}

// Save is atomic and durable. It overwrites a spare file and swaps the two, so from the third
// time on it needs no free space.
func Save[T any](path string, content T) error {
	document, err := json.MarshalIndent(envelope[T]{format, content}, "", "  ")
	if err != nil {
		return err
	}
	document = append(document, bytes.Repeat([]byte(" "), block-1-len(document)%block)...)
	document = append(document, '\n')

	spare := path + ".spare"
	if err := overwrite(spare, document); err != nil {
		return err
	}
	err = unix.Renameat2(unix.AT_FDCWD, spare, unix.AT_FDCWD, path, unix.RENAME_EXCHANGE)
	if errors.Is(err, unix.ENOENT) {
		err = os.Rename(spare, path)
	}
	if err != nil {
		return fmt.Errorf("replacing %s: %w", path, err)
	}
	return SyncDir(filepath.Dir(path))
}

func overwrite(path string, document []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(document)
	return errors.Join(err, file.Truncate(int64(len(document))), file.Sync(), file.Close())
}

// SyncDir makes the renames in a directory durable.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// SyncAll flushes the whole file system that holds the path.
func SyncAll(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(dir.Fd())), dir.Close())
}
