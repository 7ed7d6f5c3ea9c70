package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"strings"

	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/specfile"
	"pgkeel/agent/internal/model/job"
	"pgkeel/agent/internal/observe/status"
	"pgkeel/agent/internal/ops/jobs"
	"pgkeel/agent/internal/ops/repair"
)

// repmgrHook keeps repmgr from changing a role by itself: it knows neither the record nor the fence.
func repmgrHook(ctx context.Context, args []string) error {
	if err := parse(args, 1, nil); err != nil {
		return err
	}
	if args[0] != "promote" && args[0] != "follow" {
		return errors.New("repmgr may not promote, stop or reload a server here: use `pgkeel switchover`, or `pgkeel promote --force`")
	}
	config, err := specfile.Load()
	if err != nil {
		return err
	}
	if _, err := ask(ctx, http.MethodPost, "wake"); err != nil {
		return err
	}
	want := map[string]string{"promote": status.Serving, "follow": status.Streaming}[args[0]]
	report, err := watchStatus(ctx, 5*config.Timing().Grace(), func(report status.Report, _ error) bool { return report.StateOf(config.Self) == want })
	if err != nil {
		return fmt.Errorf("the agent did not %s: %s", args[0], strings.Join(report.Problems, " "))
	}
	return nil
}

// postMortem runs as root whenever PostgreSQL has ended, and holds up the next start.
func postMortem(ctx context.Context, args []string) error {
	if err := parse(args, 0, nil); err != nil {
		return err
	}
	// A server whose recovery has failed exits with 1. A primary's end must not wait for anything here.
	if _, err := os.Stat(paths.Data + "/standby.signal"); errors.Is(err, os.ErrNotExist) || os.Getenv("EXIT_STATUS") != "1" {
		return nil
	}
	if err := exec.CommandContext(ctx, "journalctl", "--sync").Run(); err != nil {
		return fmt.Errorf("waiting for the journal: %w", err)
	}
	lastWords, err := exec.CommandContext(ctx, "journalctl", "--boot", "--identifier=postgres", "--lines=2000", "--output=cat").Output()
	if err != nil {
		return fmt.Errorf("reading the journal: %w", err)
	}
	config, err := jobs.Become()
	if err != nil {
		return err
	}
	finding, err := repair.PostMortem(ctx, config, string(lastWords))
	if finding == "" {
		return err
	}
	// As a failed verify it reaches the status and the alerts, and stays there until a clean one.
	log.Print(finding)
	return jobs.Run(ctx, job.Verify, func(context.Context) (string, error) { return "", errors.New(finding) })
}
