package jobs

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/program"
	"pgkeel/agent/internal/host/specfile"
	"pgkeel/agent/internal/model/spec"
)

// Become turns root into postgres, whom the data, the sockets and the nodes' SSH trust belong to,
// and returns the node's configuration.
func Become() (spec.Config, error) {
	config, err := specfile.Load()
	if err != nil || os.Geteuid() != 0 {
		return config, err
	}
	uid, gid, err := program.Postgres()
	if err != nil {
		return config, err
	}
	return config, errors.Join(
		syscall.Setgroups(nil), syscall.Setgid(gid), syscall.Setuid(uid),
		os.Setenv("HOME", "/var/lib/postgresql"), os.Setenv("USER", "postgres"), os.Chdir("/"),
	)
}

// On prepares `pgkeel ARGS` on another node, with this command's outputs. The command there calls
// WhileAttached, so it ends when this one does.
func On(ctx context.Context, node string, args ...string) (*exec.Cmd, error) {
	ssh := exec.CommandContext(ctx, "ssh", "--", node, attached+"=1 "+paths.Program+" "+conf.ShellWords(args...))
	ssh.Stdout, ssh.Stderr = os.Stdout, os.Stderr
	_, err := ssh.StdinPipe() // held open until ssh has ended
	return ssh, err
}

// attached marks a command that On has started.
const attached = "ATTACHED_PGKEEL"

// WhileAttached ends a command that On has started once its caller is gone. sshd sends no signal then.
func WhileAttached(ctx context.Context) context.Context {
	if os.Getenv(attached) == "" {
		return ctx
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // any end will do
		cancel()
	}()
	return ctx
}
