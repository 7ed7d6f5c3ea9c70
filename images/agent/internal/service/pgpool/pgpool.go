package pgpool

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/program"
	"pgkeel/agent/internal/host/systemd"
	"pgkeel/agent/internal/model/spec"
)

const (
	// Daemon is pgpool-II.
	Daemon systemd.Unit = "pgkeel-pgpool.service"
	// startedFile says for which primary and settings the running pgpool was started.
	startedFile = stem + ".started"
)

// Follow takes pgpool from whatever state it is in to the routes.
func Follow(ctx context.Context, c spec.Config, routes decide.Routes) error {
	if !c.Balanced() {
		return stop(ctx)
	}
	primary, replicas := routes.Primary, routes.Replicas
	changed, err := files(c, primary, replicas).Write()
	if err != nil {
		return err
	}
	up, err := Daemon.Up(ctx)
	if err != nil {
		return err
	}
	var want []string
	for _, name := range c.DataNodes() {
		if name == primary || slices.Contains(replicas, name) {
			want = append(want, "up")
		} else {
			want = append(want, "down")
		}
	}

	// A change of primary ends every session anyway, and a restart cannot pick the wrong one.
	identity := fmt.Sprintf("%s %x\n", primary, sha256.Sum256([]byte(fixed(c).String()+c.Secrets.TLS.Certificate+c.Secrets.TLS.CA)))
	if started, _ := os.ReadFile(startedFile); !up || string(started) != identity || !statusIsSound() { // no file is no match
		return restart(ctx, identity, want)
	}
	if changed {
		if err := Daemon.Reload(ctx); err != nil {
			return err
		}
	}
	return attach(ctx, want)
}

func stop(ctx context.Context) error {
	if _, err := os.Stat(startedFile); os.IsNotExist(err) {
		return nil
	}
	if err := Daemon.Stop(ctx); err != nil {
		return err
	}
	conf.Release(startedFile)
	return os.Remove(startedFile)
}

// restart writes the status first. Without it pgpool attaches every backend, a deposed primary too.
func restart(ctx context.Context, identity string, status []string) error {
	if err := Daemon.Stop(ctx); err != nil {
		return err
	}
	if _, err := (conf.Files{statusFile: strings.Join(status, "\n") + "\n", startedFile: identity}).Write(); err != nil {
		return err
	}
	conf.Release(statusFile)
	return Daemon.Start(ctx)
}

// statusIsSound looks twice, since pgpool rewrites the file in place.
func statusIsSound() bool {
	for range 2 {
		if text, _ := os.ReadFile(statusFile); soundStatus.Match(text) {
			return true
		}
		time.Sleep(100 * time.Millisecond)
	}
	return false
}

var soundStatus = regexp.MustCompile(`^((up|down|unused)\n)+$`)

func attach(ctx context.Context, want []string) error {
	status, err := os.ReadFile(statusFile)
	if err != nil {
		return err
	}
	for backend, have := range strings.Fields(string(status)) {
		if backend >= len(want) || have == want[backend] {
			continue
		}
		tool := map[string]string{"up": "pcp_attach_node", "down": "pcp_detach_node"}[want[backend]]
		_, err := program.Run(ctx, "/usr/sbin/"+tool, "--no-password",
			"--host", sockets, "--port", strconv.Itoa(pcpPort), "--username", pcpUser, "--node-id", strconv.Itoa(backend))
		if err != nil {
			return err
		}
	}
	return nil
}
