package backup

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"pgkeel/agent/internal/host/program"
)

const (
	pgbackrest = "/usr/bin/pgbackrest"
	ssh        = "/usr/bin/ssh"
)

// Exit codes of pgBackRest.
const (
	archiveHasOtherContent = 45
	lockIsHeld             = 50
	controlFileDiffers     = 58
)

// unreadableFile are the codes for a wrong checksum, a wrong format, a short read, a missing file and bad ciphertext.
var unreadableFile = []int{26, 29, 42, 55, 95}

func exitedWith(err error, codes ...int) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && slices.Contains(codes, exit.ExitCode())
}

// Progress takes a sentence on how far long work has come.
type Progress func(string)

// sparse passes on a sentence now and then.
func (p Progress) sparse() Progress {
	var last time.Time
	return func(sentence string) {
		if time.Since(last) > 5*time.Second {
			last = time.Now()
			p(sentence)
		}
	}
}

func (r Repository) arguments(args ...string) []string {
	common := []string{"--config=" + r.file}
	if r.stanza != "" {
		common = append(common, "--stanza="+r.stanza)
	}
	return append(common, args...)
}

func (r Repository) run(ctx context.Context, args ...string) (string, error) {
	return r.inAnyVersion(ctx, func() (string, error) { return program.Run(ctx, pgbackrest, r.arguments(args...)...) })
}

var (
	logLine     = regexp.MustCompile(`^P\d+ +([A-Z]+): +(.*)`)
	shareCopied = regexp.MustCompile(` file .*, ([\d.]+)%\)`)
)

// copy runs a backup or a restore. A failure carries pgBackRest's warnings, which often name its cause.
func (r Repository) copy(ctx context.Context, progress Progress, args ...string) (warnings string, err error) {
	return r.inAnyVersion(ctx, func() (string, error) {
		warnings, err := r.copyOnce(ctx, progress, args...)
		return strings.Join(warnings, "\n"), err
	})
}

func (r Repository) copyOnce(ctx context.Context, progress Progress, args ...string) (warnings []string, err error) {
	cmd, err := program.Command(ctx, pgbackrest, r.arguments(append(args, "--log-level-console=detail")...)...)
	if err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return nil, err
	}

	progress = progress.sparse()
	for lines, level := bufio.NewScanner(output), ""; lines.Scan(); {
		text := strings.TrimSpace(lines.Text())
		if match := logLine.FindStringSubmatch(text); match != nil {
			level, text = match[1], match[2]
		}
		if level != "INFO" && level != "DETAIL" {
			warnings = append(warnings, text)
		} else if match := shareCopied.FindStringSubmatch(text); match != nil {
			progress(match[1] + " % is copied")
		}
	}
	if err := cmd.Wait(); err != nil {
		return nil, fmt.Errorf("pgbackrest: %w: %s", err, program.LastLines(strings.Join(warnings, "\n")))
	}
	return warnings, nil
}
