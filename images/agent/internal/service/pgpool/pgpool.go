package pgpool

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"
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
	// startedFile says for which primary and settings the running pgpool was started, and lists its backends.
	startedFile = stem + ".started"
	// asItIs is wanted of a backend that has no weight, and whose sessions may still end by themselves.
	asItIs = ""
)

// Follow takes pgpool from whatever state it is in to the routes.
func Follow(ctx context.Context, c spec.Config, routes decide.Routes) error {
	if !c.Balanced() {
		return stop(ctx)
	}
	up, err := Daemon.Up(ctx)
	if err != nil {
		return err
	}
	// A change of primary ends every session anyway, and a restart cannot pick the wrong one.
	identity := fmt.Sprintf("%s %x", routes.Primary, sha256.Sum256([]byte(fixed(c).String()+c.Secrets.TLS.Certificate+c.Secrets.TLS.CA)))
	text, _ := os.ReadFile(startedFile) // no file is no match
	started, known := parseStarted(string(text))
	backends := extended(c, known, routes.Replicas)
	runs := up && started == identity && len(backends) <= mostBackends && statusIsSound()
	if !runs {
		backends = extended(c, nil, routes.Replicas)
	}

	changed, err := files(c, backends, routes.Primary, routes.Replicas).Write()
	if err != nil {
		return err
	}
	var want []string
	for _, b := range backends {
		switch {
		case b.among(c, routes.Primary) || b.among(c, routes.Replicas...):
			want = append(want, "up")
		case b.among(c, routes.Leaving...) && runs:
			want = append(want, asItIs)
		default:
			want = append(want, "down")
		}
	}
	if !runs {
		return restart(ctx, formatStarted(identity, backends), want)
	}
	if _, err := (conf.Files{startedFile: formatStarted(identity, backends)}).Write(); err != nil {
		return err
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
func restart(ctx context.Context, started string, status []string) error {
	if err := Daemon.Stop(ctx); err != nil {
		return err
	}
	if _, err := (conf.Files{statusFile: strings.Join(status, "\n") + "\n", startedFile: started}).Write(); err != nil {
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
	has := strings.Fields(string(status))
	for backend := range want {
		// The file lacks one that has just been appended.
		if want[backend] == asItIs || backend < len(has) && has[backend] == want[backend] {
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
