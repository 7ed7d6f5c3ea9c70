package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"

	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/observe/status"
	"pgkeel/agent/internal/ops/jobs"
)

// handTo runs this very command on another node, and ends as that does.
func handTo(ctx context.Context, node string) error {
	const sshFailed = 255
	log.Printf("This runs on %s.", node)
	remote, err := jobs.On(ctx, node, os.Args[1:]...)
	if err != nil {
		return err
	}
	err = remote.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 && exit.ExitCode() != sshFailed {
		return exitError(exit.ExitCode())
	} else if err != nil {
		return fmt.Errorf("lost %s, or could not reach it: %w", node, err)
	}
	return nil
}

// pickStandby prefers this node.
func pickStandby(ctx context.Context, c spec.Config) (string, error) {
	report, err := getStatus(ctx)
	if err != nil {
		return "", err
	}
	for _, name := range append([]string{c.Self}, c.DataNodes()...) {
		if report.StateOf(name) == status.Streaming && !c.IsReplica(name) {
			return name, nil
		}
	}
	return "", errors.New("this runs on a standby, and none is streaming; see `pgkeel status`")
}
