// Package operator checks what pgkeel asks of the machine that runs Terraform, and what it leaves alone there.
// It starts no node.
package operator

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	_ "pgkeel/test/pinned"
)

// machine is an operator's: it has a copy of the scripts, and on its PATH only the commands that macOS and Linux share.
type machine struct {
	checkout, bin string
	environment   []string
}

func newMachine(t *testing.T) *machine {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	m := &machine{checkout: filepath.Join(home, "my checkout"), bin: filepath.Join(home, "bin")}
	m.environment = []string{"PATH=" + m.bin, "HOME=" + home, "TMPDIR=" + t.TempDir()}
	for _, folder := range []string{"scripts", "modules/cluster/scripts", "modules/local/scripts"} {
		require.NoError(t, os.CopyFS(m.path(folder), os.DirFS(filepath.Join(repository, folder))))
	}
	require.NoError(t, os.Mkdir(m.bin, 0o700))
	for command := range sharedCommands {
		m.install(t, command)
	}
	return m
}

const repository = "../.."

func (m *machine) path(name string) string { return filepath.Join(m.checkout, name) }

// install gives it a program of the machine that runs the tests.
func (m *machine) install(t *testing.T, command string) {
	t.Helper()
	program, err := exec.LookPath(command)
	require.NoError(t, err, "`scripts/tools test` installs what the tests need")
	require.NoError(t, os.Symlink(program, filepath.Join(m.bin, command)))
}

// standIn puts a script in the place of a command.
func (m *machine) standIn(t *testing.T, command, script string) {
	t.Helper()
	write(t, filepath.Join(m.bin, command), "#!/bin/sh\n"+script)
}

// run returns all that a command of its PATH prints in the checkout.
func (m *machine) run(t *testing.T, command string, args ...string) (string, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	run := exec.CommandContext(ctx, filepath.Join(m.bin, command), args...)
	run.Dir, run.Env, run.WaitDelay = m.checkout, m.environment, time.Minute
	output, err := run.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func (m *machine) mustRun(t *testing.T, command string, args ...string) string {
	t.Helper()
	output, err := m.run(t, command, args...)
	require.NoError(t, err, output)
	return output
}

// write replaces a link, and does not follow it.
func write(t *testing.T, path, content string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.RemoveAll(path))
	// A parallel test's child would inherit the open file, and while it has that nobody can run it.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(t, os.WriteFile(path, []byte(content), 0o700))
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}
