package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

var (
	errShallowClone  = errors.New("this clone is shallow: run `git fetch --unshallow`, or check out with fetch-depth: 0")
	errUnknownCommit = errors.New("this clone is not shallow: fetch from a remote that has the project's own history")
)

// findCommit says why a checkout lacks a commit, if it does.
func findCommit(ctx context.Context, checkout, commit string) error {
	shallow, err := runIn(ctx, checkout, "git", "rev-parse", "--is-shallow-repository")
	if err != nil {
		return fmt.Errorf("commit %s has to come from the history of a git clone: %w", commit, err)
	}
	if _, err := runIn(ctx, checkout, "git", "cat-file", "-e", commit+"^{commit}"); err == nil {
		return nil
	}
	reason := errUnknownCommit
	if shallow == "true" {
		reason = errShallowClone
	}
	return fmt.Errorf("commit %s is not in %s, and %w", commit, checkout, reason)
}

// unpackCommit writes the files of a commit into dir.
func unpackCommit(ctx context.Context, checkout, commit, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	archive := filepath.Join(dir, commit+".tar")
	if _, err := runIn(ctx, checkout, "git", "archive", "--output", archive, commit); err != nil {
		return err
	}
	_, err := runIn(ctx, dir, "tar", "--extract", "--file", archive)
	return errors.Join(err, os.Remove(archive))
}

// runIn returns a program's trimmed stdout. Its stderr goes into the error.
func runIn(ctx context.Context, dir, program string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, program, args...)
	command.Dir = dir
	output, err := stdoutOf(command.String(), command)
	return strings.TrimSpace(output), err
}
