package report

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"syscall"
)

// These are relative to the documentation's folder.
const (
	resultsFile = "benchmarks/results.json"
	chartFile   = "benchmarks/outages.svg"
	pageFile    = "benchmarks.md"
)

// Publish stores the fresh parts, keeps the others, and makes the page and the chart anew. Several processes may call it at once.
func Publish(docs string, fresh map[string]Part) error {
	folder, err := lock(filepath.Join(docs, filepath.Dir(resultsFile)))
	if err != nil {
		return err
	}
	defer folder.Close()

	results, err := load(docs)
	if err != nil {
		return err
	}
	maps.Copy(results.Parts, fresh)
	content, err := json.MarshalIndent(results, "", " ")
	if err != nil {
		return err
	}
	// The samples go first: they took long, and the rest can be made again.
	if err := write(docs, resultsFile, string(content)+"\n"); err != nil {
		return err
	}
	files, err := results.generated()
	for name, content := range files {
		err = errors.Join(err, write(docs, name, content))
	}
	return err
}

// lock lasts until the folder is closed.
func lock(path string) (*os.File, error) {
	if err := os.MkdirAll(path, 0o755); err != nil {
		return nil, err
	}
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return folder, nil
}

func load(docs string) (Results, error) {
	results := Results{Parts: map[string]Part{}}
	content, err := os.ReadFile(filepath.Join(docs, resultsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return results, nil
	} else if err != nil {
		return results, err
	}
	err = json.Unmarshal(content, &results)
	return results, err
}

// write renames, so that an interrupt cannot leave half of the results.
func write(docs, name, content string) error {
	path := filepath.Join(docs, name)
	if err := os.WriteFile(path+".new", []byte(content), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
