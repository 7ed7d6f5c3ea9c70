package conf

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/google/renameio/v2"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
)

const mode = 0o600

// rendered is what this process has last written under paths.Run. An empty file is a flag, which others may remove.
var rendered = struct {
	sync.Mutex
	files Files
}{files: Files{}}

func write(path, content string) (changed bool, err error) {
	if strings.HasPrefix(path, paths.Run+"/") { // a write elsewhere may hang with its disk, so it takes no lock
		rendered.Lock()
		defer rendered.Unlock()
		if rendered.files[path] = content; content == "" {
			delete(rendered.files, path)
		}
	}
	old, err := disk.ReadFile(path)
	if err == nil && string(old) == content {
		return false, nil
	} else if errors.Is(err, disk.ErrDamaged) {
		if err := disk.SetAside(path, err); err != nil {
			return false, err
		}
	}
	err = renameio.WriteFile(path, []byte(content), mode)
	return err == nil, err
}

// Release leaves files to the program that they were written for: Restore no longer minds them.
func Release(paths ...string) {
	rendered.Lock()
	defer rendered.Unlock()
	for _, path := range paths {
		delete(rendered.files, path)
	}
}

// Restore writes each rendered file anew that is gone or has changed, and sets aside what was in its place.
func Restore() (err error) {
	rendered.Lock()
	defer rendered.Unlock()
	for path, content := range rendered.files {
		found, readErr := disk.ReadFile(path)
		if info, statErr := os.Stat(path); errors.Join(readErr, statErr) == nil && string(found) == content && info.Mode() == mode {
			continue
		}
		err = errors.Join(err, disk.EnsureDir(filepath.Dir(path)), disk.SetAside(path, fmt.Errorf("%s is not as it was rendered", path)),
			renameio.WriteFile(path, []byte(content), mode, renameio.IgnoreUmask()))
	}
	return err
}
