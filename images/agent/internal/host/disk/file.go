// Package disk keeps small documents on the data disk, also when it is full or loses power.
package disk

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"log"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	// format is the newest version of the agent's files that it understands.
	format = 1
	block  = 4096
)

// ErrDamaged marks a file that is there, and is not what Save wrote.
var ErrDamaged = errors.New("damaged")

type envelope struct {
	Format int `json:"format"`
	// Checksum is missing from the files of the first release.
	Checksum string          `json:"checksum,omitempty"`
	Content  json.RawMessage `json:"content"`
}

func checksum(content json.RawMessage) string {
	var compact bytes.Buffer
	_ = json.Compact(&compact, content) // it has been parsed or encoded just now
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(compact.Bytes()))
}

// Load returns the zero value if there is no such file, and with any error.
func Load[T any](path string) (T, error) {
	content, err := load[T](path)
	if errors.Is(err, ErrDamaged) {
		// A reader that two Saves overtake has the spare in its hands.
		return load[T](path)
	}
	return content, err
}

func load[T any](path string) (none T, err error) {
	damaged := func(why error) error { return fmt.Errorf("%s is %w: %w", path, ErrDamaged, why) }
	document, err := ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return none, nil
	} else if err != nil {
		return none, err
	}
	var stored envelope
	switch err := json.Unmarshal(document, &stored); {
	case stored.Format > format:
		return none, fmt.Errorf("%s has format %d, and this agent reads up to %d: use a newer image", path, stored.Format, format)
	case err != nil:
		return none, damaged(err)
	case stored.Format < 1:
		return none, damaged(errors.New("it names no format"))
	case stored.Checksum != "" && stored.Checksum != checksum(stored.Content):
		return none, damaged(errors.New("it fails its checksum"))
	}
	var content T
	if err := json.Unmarshal(stored.Content, &content); err != nil {
		return none, damaged(err)
	}
	return content, nil
}

// Save is atomic and durable. It overwrites a spare file and swaps the two, so from the third
// time on it needs no free space.
func Save[T any](path string, content T) error {
	encoded, err := json.Marshal(content)
	if err != nil {
		return err
	}
	document, err := json.MarshalIndent(envelope{format, checksum(encoded), encoded}, "", "  ")
	if err != nil {
		return err
	}
	document = append(document, bytes.Repeat([]byte(" "), block-1-len(document)%block)...)
	document = append(document, '\n')

	// What is in a spare does not matter, as long as it can be overwritten.
	spare := path + ".spare"
	if _, err := ReadFile(spare); errors.Is(err, ErrDamaged) || errors.Is(unix.Access(spare, unix.W_OK), unix.EACCES) {
		if err := SetAside(spare, fmt.Errorf("%s cannot be overwritten", spare)); err != nil {
			return err
		}
	}
	if err := overwrite(spare, document); err != nil {
		return err
	}
	if _, err := Recover[json.RawMessage](path); errors.Is(err, ErrDamaged) {
		log.Print(err) // the new content matters more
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

// WriteFile is atomic and durable too, for a file in another program's format.
func WriteFile(path string, content []byte) error {
	if err := overwrite(path+".tmp", content); err != nil {
		return err
	}
	return errors.Join(os.Rename(path+".tmp", path), SyncDir(filepath.Dir(path)))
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
