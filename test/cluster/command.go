package cluster

import (
	"fmt"
	"os/exec"
	"strings"
)

// stdoutOf runs a command. Its stderr goes into the error, under that name.
func stdoutOf(name string, command *exec.Cmd) (string, error) {
	var stderr strings.Builder
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", name, err, stderr.String())
	}
	return string(output), err
}
