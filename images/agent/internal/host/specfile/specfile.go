// Package specfile reads the node's configuration from where the platform has put it.
package specfile

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/spec"
)

// Load reads this node's configuration.
func Load() (spec.Config, error) {
	var files [3][]byte
	for i, path := range []string{paths.NodeName, paths.Spec, paths.Secrets} {
		var err error
		if files[i], err = os.ReadFile(path); errors.Is(err, os.ErrPermission) {
			return spec.Config{}, fmt.Errorf("%w: run this with sudo", err)
		} else if err != nil {
			return spec.Config{}, err
		}
	}
	return spec.Parse(strings.TrimSpace(string(files[0])), files[1], files[2])
}
