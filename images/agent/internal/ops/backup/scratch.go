package backup

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"syscall"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/program"
	"pgkeel/agent/internal/host/session"
)

// scratch is a server on restored data. It listens on no network and archives nothing.
type scratch struct {
	// home holds its configuration and its socket.
	home    string
	process *os.Process
	ended   chan error
	// lastCommit is PostgreSQL's sentence on the last one that it replayed.
	lastCommit string
}

const scratchPort = 5432

func (r Repository) scratchSettings(home string, plan recovery) conf.Settings {
	fetch := strings.Join(append([]string{pgbackrest}, r.arguments("archive-get", "--pg1-path="+plan.dir, "%f", `"%p"`)...), " ")
	if plan.drill {
		fetch = "case %f in *.history) ;; *) expr x%f '<=' x" + plan.lineage.last + " >/dev/null || exit 1 ;; esac; " + fetch
	}
	// PostgreSQL wants the history file of a timeline that is given by number, which the archive may not have.
	timeline := "current"
	if plan.lineage.Timeline != plan.backup.end().Timeline {
		timeline = fmt.Sprint(plan.lineage.Timeline)
	}
	settings := conf.Settings{
		"recovery_target_timeline": timeline,
		"hba_file":                 home + "/hba", "listen_addresses": "", "unix_socket_directories": home, "port": scratchPort, "log_line_prefix": "",
		// PostgreSQL takes a code up to 125 for "no such file", and would end recovery early on a passing fault.
		"restore_command": fetch + " || exit $(($? == 1 ? 1 : 126))",
		// Without queries during replay, no limit has to match the source's.
		"hot_standby": "off", "max_prepared_transactions": 1000,
		"fsync": "off", "wal_log_hints": "on", "max_wal_size": "256MB", "autovacuum": "off", "max_logical_replication_workers": 0,
		"shared_buffers": fmt.Sprintf("%dMB", r.config.Node().MemoryMB/16), "log_timezone": "UTC",
	}
	if target := plan.target; !target.IsZero() {
		settings["recovery_target_time"], settings["recovery_target_action"] = target.UTC().Format("2006-01-02 15:04:05.000000+00"), "promote"
	}
	return settings
}

// replay returns once the server has left recovery.
func (r Repository) replay(ctx context.Context, plan recovery, progress Progress) (*scratch, error) {
	for {
		s, err := r.replayOnce(ctx, plan, progress)
		// The WAL makes a tablespace, in a directory that only the source had.
		missing := missingDirectory.FindStringSubmatch(fmt.Sprint(err))
		if missing == nil {
			return s, err
		}
		if _, statErr := os.Stat(missing[1]); statErr == nil {
			return nil, err
		}
		if err := os.MkdirAll(missing[1], 0o700); err != nil {
			return nil, fmt.Errorf("making the directory of a tablespace: %w", err)
		}
	}
}

var missingDirectory = regexp.MustCompile(`FATAL:  directory "(/.*?)" does not exist`)

func (r Repository) replayOnce(ctx context.Context, plan recovery, progress Progress) (*scratch, error) {
	home, err := os.MkdirTemp("", "pgkeel-restore-")
	if err != nil {
		return nil, err
	}
	s := &scratch{home: home, ended: make(chan error, 1)}
	output, err := s.start(ctx, plan.dir, r.scratchSettings(home, plan))
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(home))
	}

	lines := bufio.NewScanner(output)
	err = s.awaitPromotion(lines, progress.sparse())
	go func() {
		_, _ = io.Copy(io.Discard, output) // a full pipe would block the server
		_ = output.Close()
	}()
	if err != nil {
		_ = s.stop() // the log's words say more
		return nil, err
	}
	return s, nil
}

func (s *scratch) start(ctx context.Context, dir string, settings conf.Settings) (output *os.File, err error) {
	if _, err := (conf.Files{s.home + "/settings": settings.String(), s.home + "/hba": "local all postgres peer\n"}).Write(); err != nil {
		return nil, err
	}
	cmd, err := program.Command(ctx, "postgres", "-D", dir, "--config-file="+s.home+"/settings")
	if err != nil {
		return nil, err
	}
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	cmd.Stdout, cmd.Stderr = input, input
	// Its children leave its process group, so only the postmaster can end them.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGQUIT) }
	cmd.SysProcAttr.Pdeathsig = syscall.SIGQUIT
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, output.Close())
	}
	s.process = cmd.Process
	go func() { s.ended <- cmd.Wait() }()
	return output, nil
}

var restoredFile = regexp.MustCompile(`restored log file "([0-9A-F]{24})"`)

func (s *scratch) awaitPromotion(lines *bufio.Scanner, progress Progress) error {
	var complaints []string
	for lines.Scan() {
		switch line := lines.Text(); {
		case strings.Contains(line, "ready to accept connections"):
			return nil
		case strings.Contains(line, "last completed transaction"):
			s.lastCommit = "The" + strings.TrimPrefix(line, "LOG: ") + "."
		case strings.Contains(line, "before configured recovery target was reached"):
			return fmt.Errorf("the archive holds no commit after that time. Give an earlier one, or none for the archive's end. %s", s.lastCommit)
		case restoredFile.MatchString(line):
			progress("replaying " + restoredFile.FindStringSubmatch(line)[1])
		case !strings.HasPrefix(line, "LOG:"):
			complaints = append(complaints, line)
		}
	}
	return fmt.Errorf("the restored server did not get through its WAL: %s", program.LastLines(strings.Join(complaints, "\n")))
}

func (s *scratch) session(database string) session.Target {
	return session.Scratch(s.home, scratchPort, database)
}

func (s *scratch) stop() error {
	_ = s.process.Signal(syscall.SIGINT) // it may have ended already
	return errors.Join(<-s.ended, os.RemoveAll(s.home))
}
