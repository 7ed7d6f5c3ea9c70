package replay

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"pgkeel/agent/internal/host/disk"
)

// The files of a capture. The manifest comes last, so a capture without one is unfinished.
const (
	scriptFile   = "statements.csv"
	manifestFile = "capture.json"
)

// Manifest describes a capture.
type Manifest struct {
	Cluster string `json:"cluster"`
	// ClusterID tells the source from a restored copy, which may share its name and system identifier.
	ClusterID  string    `json:"cluster_id"`
	Started    time.Time `json:"started"`
	Seconds    float64   `json:"seconds"`
	Statements int       `json:"statements"`
	Sessions   int       `json:"sessions"`
	Logins     []Login   `json:"logins"`
	// Cancelled and FunctionCalls count what was left out.
	Cancelled     int `json:"cancelled"`
	FunctionCalls int `json:"function_calls"`
	// Overrides are the settings of roles and databases that may have hidden statements.
	Overrides []string `json:"overrides,omitempty"`
	// EndedEarly says why the capture is shorter than was asked.
	EndedEarly string `json:"ended_early,omitempty"`
	SHA256     string `json:"sha256"`
}

// Login is a way in that captured sessions took.
type Login struct {
	Role     string `json:"role"`
	Database string `json:"database"`
}

// String tells what the capture holds, and what it lacks.
func (m Manifest) String() string {
	text := fmt.Sprintf("%d statements of %d sessions, from %.1f s of the cluster %s that began at %s.",
		m.Statements, m.Sessions, m.Seconds, m.Cluster, m.Started.Format("2006-01-02T15:04:05.000Z07:00"))
	if m.Cancelled > 0 {
		text += fmt.Sprintf("\nLeft out: %d statements that their clients cancelled.", m.Cancelled)
	}
	if m.FunctionCalls > 0 {
		text += fmt.Sprintf("\nLeft out: %d fast-path calls, as for large objects, which the log has no arguments of.", m.FunctionCalls)
	}
	for _, override := range m.Overrides {
		text += fmt.Sprintf("\nStatements may be missing or incomplete, since %s.", override)
	}
	return text
}

// Capture is a finished capture, open for a replay.
type Capture struct {
	Manifest
	script *os.File
}

// Open refuses a capture that is not whole.
func Open(dir string) (c Capture, err error) {
	if c.script, err = os.Open(filepath.Join(dir, scriptFile)); errors.Is(err, os.ErrPermission) {
		return c, fmt.Errorf("%w: run this with sudo", err)
	} else if err != nil {
		return c, fmt.Errorf("%s is no capture: %w", dir, err)
	}
	c.Manifest, err = disk.Load[Manifest](filepath.Join(dir, manifestFile))
	sum, sumErr := checksum(c.script)
	switch {
	case err != nil || sumErr != nil:
		err = errors.Join(err, sumErr)
	case c.SHA256 == "":
		err = fmt.Errorf("the capture in %s is unfinished, or was copied without its %s", dir, manifestFile)
	case c.SHA256 != sum:
		err = fmt.Errorf("%s is not as it was captured: copy it again", c.script.Name())
	default:
		return c, nil
	}
	return c, errors.Join(err, c.Close())
}

// Close releases the capture.
func (c Capture) Close() error { return c.script.Close() }

func checksum(file *os.File) (string, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, fromStart(file))
	return hex.EncodeToString(hash.Sum(nil)), err
}

// fromStart reads a file without moving its offset.
func fromStart(file *os.File) io.Reader { return io.NewSectionReader(file, 0, 1<<62) }
