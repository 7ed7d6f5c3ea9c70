package replay

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/program"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/spec"
)

const pgreplay = "/usr/bin/pgreplay"

// Check refuses a target that the capture must not or cannot run on.
func (c Capture) Check(target spec.Config) error {
	if c.ClusterID == target.Backup.ID {
		return fmt.Errorf("this capture comes from this very cluster, %s, and a replay would repeat its writes: "+
			"copy it to another cluster, such as one made with restore_from", target.Name)
	}
	if c.Statements == 0 {
		return errors.New("the capture holds no statement")
	}
	for _, login := range c.Logins {
		if !target.Roles[login.Role].Login {
			return fmt.Errorf("the capture has sessions of the role %q, whose password this cluster does not know: declare it in roles", login.Role)
		}
	}
	return nil
}

// Replay runs the capture on the target's primary, and prints the statistics.
func (c Capture) Replay(ctx context.Context, target spec.Config, primary string, speed float64) error {
	host := target.Nodes[primary].Address
	var passwords strings.Builder
	for _, login := range c.Logins {
		// pgreplay would give up halfway, with the target already changed.
		password := target.Secrets.Roles[login.Role]
		err := session.Network(target, host, target.Ports.PostgreSQL, login.Role, password).In(login.Database).
			Once(ctx, func(context.Context, *pgx.Conn) error { return nil })
		if err != nil {
			return fmt.Errorf("the capture has sessions that cannot log in here: %w", err)
		}
		passwords.WriteString("*:*:*:" + conf.PassfileLine(login.Role, password))
	}
	passfile, err := nameless(paths.Run)
	if err != nil {
		return err
	}
	defer passfile.Close()
	if _, err := passfile.WriteString(passwords.String()); err != nil {
		return err
	}
	items, err := nameless("/var/tmp") // which is not on the data disk
	if err != nil {
		return err
	}
	defer items.Close()
	size, err := c.parse(ctx, items)
	if err != nil {
		return err
	}

	log.Printf("Replaying on %s at speed %g.", primary, speed)
	return session.Node(target, primary).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		run := newPgreplay(ctx, "-r", "-h", host, "-p", strconv.Itoa(target.Ports.PostgreSQL), "-s", fmt.Sprint(speed))
		run.Env = append(run.Env, "PGSSLMODE=verify-full", "PGSSLROOTCERT="+paths.CA, "PGPASSFILE=/proc/self/fd/3")
		var complaints strings.Builder
		run.Stdin, run.Stdout, run.Stderr, run.ExtraFiles = items, os.Stdout, &complaints, []*os.File{passfile}
		if err := run.Start(); err != nil {
			return err
		}
		var failure error
		ended := make(chan struct{})
		go func() {
			failure = run.Wait()
			close(ended)
		}()

		w := watcher{conn: conn, pid: run.Process.Pid, items: items, size: size, cursor: cursor{in: bufio.NewReader(fromStart(items))}}
		err := w.watch(ctx, ended)
		stop()
		<-ended
		if err == nil && failure != nil {
			err = fmt.Errorf("pgreplay: %w: %s", failure, program.LastLines(complaints.String()))
		}
		if err != nil {
			return fmt.Errorf("the replay ended after %d %% of the capture: %w", 100*w.cursor.offset/size, err)
		}
		fmt.Printf("\n%s\n", w.summary())
		return nil
	})
}

// parse has pgreplay turn the whole capture into a replay file, before anything runs.
func (c Capture) parse(ctx context.Context, items *os.File) (size int64, err error) {
	log.Print("Parsing ", c.Manifest)
	var report strings.Builder
	run := newPgreplay(ctx, "-f", "-c")
	run.Stdin, run.Stdout, run.Stderr = c.script, items, &report
	if err := run.Run(); err != nil {
		return 0, fmt.Errorf("pgreplay cannot parse the capture: %w: %s", err, program.LastLines(report.String()))
	}
	for line := range strings.Lines(report.String()) {
		if !strings.HasPrefix(line, "Warning: ") { // one for each COPY, which the statistics count
			fmt.Print(line)
		}
	}
	fmt.Println()
	info, err := items.Stat()
	if err != nil {
		return 0, err
	}
	_, err = items.Seek(0, 0)
	return info.Size(), err
}

func newPgreplay(ctx context.Context, args ...string) *exec.Cmd {
	run := exec.CommandContext(ctx, pgreplay, args...)
	run.Env = append(os.Environ(), "TZ=UTC")
	run.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // unwatched, it might spin for ever
	return run
}

// nameless makes a private file that not even a kill leaves behind.
func nameless(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "pgkeel-replay-")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}
