package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// local is the Platform of modules/local. Its faults go through scripts/lab, as a user's would.
type local struct {
	*Connections
	dir     string
	name    string
	network string
}

func (l *local) Inject(t *testing.T, fault Fault, node string) {
	t.Helper()
	_, err := lab(l.dir, string(fault), node)
	require.NoError(t, err)
	l.Note(fault, node)
	l.RequireInForce(t, fault, node)
	t.Logf("%s %s %s", time.Now().UTC().Format("15:04:05.000"), fault, node)
}

func (l *local) Logs() string {
	var logs strings.Builder
	for _, node := range []string{"pg1", "pg2", "pg3", "witness"} {
		// The error is that of a node that this cluster does not have.
		if journal, err := lab(l.dir, "logs", node); err == nil {
			// A server that refuses logins soon pushes the agent's lines out of the last ones.
			agent, _ := lab(l.dir, "logs", node, "--unit", "pgkeel", "--lines", "60")
			fmt.Fprintf(&logs, "\nJournal of %s:\n%s\nIts agent alone:\n%s", node, journal, agent)
		}
	}
	return logs.String()
}

// Traces asks the kernel, not the scripts whose work it checks.
func (l *local) Traces(t *testing.T) map[string][]string {
	t.Helper()
	require.NotEmpty(t, l.name, "the traces of the cluster in PGKEEL_ENV are not tracked")
	traces := map[string][]string{
		"process":     slices.DeleteFunc(filesThatMention("/proc/[0-9]*/cgroup", l.name), hasExited),
		"mount":       filesThatMention("/proc/[0-9]*/mountinfo", l.name),
		"loop device": filesThatMention("/sys/block/loop*/loop/backing_file", l.name),
		"cgroup":      slices.Concat(glob("/sys/fs/cgroup/*"+l.name+"*"), glob("/sys/fs/cgroup/*/*"+l.name+"*")),
		"namespace":   glob("/run/netns/*" + l.name + "*"),
		"link":        linksInto(t, netip.MustParsePrefix(l.network)),
		"file":        rootsFiles(t, l.name),
	}
	for kind, found := range traces {
		if len(found) == 0 {
			delete(traces, kind)
		}
	}
	return traces
}

// Lab runs scripts/lab on a local cluster, and returns its stdout, also when it fails.
func (c *Cluster) Lab(args ...string) (string, error) { return lab(c.Dir(), args...) }

func lab(dir string, args ...string) (string, error) {
	// Not the test's context, which has ended by the time a cleanup asks for the logs.
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	lab := exec.CommandContext(ctx, filepath.Join(repository(), "scripts", "lab"), args...)
	lab.Env = append(os.Environ(), "PGKEEL_ENV="+dir)
	lab.WaitDelay = time.Second
	return stdoutOf("lab "+args[0], lab)
}

func glob(pattern string) []string {
	// The only error is a malformed pattern.
	paths, _ := filepath.Glob(pattern)
	return paths
}

func filesThatMention(pattern, name string) []string {
	return slices.DeleteFunc(glob(pattern), func(path string) bool {
		content, err := os.ReadFile(path)
		return err != nil || !strings.Contains(string(content), name)
	})
}

// hasExited takes a file under /proc/PID, and tells a process that only waits for init to collect it.
func hasExited(file string) bool {
	status, err := os.ReadFile(filepath.Join(filepath.Dir(file), "status"))
	return err != nil || strings.Contains(string(status), "State:\tZ")
}

func linksInto(t *testing.T, network netip.Prefix) []string {
	t.Helper()
	addresses, err := net.InterfaceAddrs()
	require.NoError(t, err)
	var found []string
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && network.Contains(prefix.Addr()) {
			found = append(found, prefix.String())
		}
	}
	return found
}

const localState = "/var/lib/pgkeel-local"

// BackupDisk returns the file that outlives a local cluster.
func (c *Cluster) BackupDisk() string { return localState + "/backups/" + c.name + ".ext4" }

func rootsFiles(t *testing.T, name string) []string {
	t.Helper()
	if _, err := os.Stat(localState); os.IsNotExist(err) {
		return nil
	}
	return strings.Fields(asRoot(t, "find", localState, "-maxdepth", "2", "-name", name))
}

func asRoot(t *testing.T, command ...string) string {
	t.Helper()
	output, err := rootCommand(t, command...).Output()
	require.NoError(t, err)
	return string(output)
}

// freeNetwork picks a private /24 to which this machine has no route but the default.
func freeNetwork(t *testing.T) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "ip", "-json", "-4", "route", "show", "table", "all").Output()
	require.NoError(t, err)
	var routes []struct{ Dst string }
	require.NoError(t, json.Unmarshal(output, &routes))

	var taken []netip.Prefix
	for _, route := range routes {
		if address, err := netip.ParseAddr(route.Dst); err == nil {
			taken = append(taken, netip.PrefixFrom(address, 32))
		} else if prefix, err := netip.ParsePrefix(route.Dst); err == nil && prefix.Bits() > 1 {
			taken = append(taken, prefix)
		}
	}
	for _, block := range []string{"10.99", "172.29", "192.168"} {
		for _, third := range rand.Perm(256) {
			candidate := netip.MustParsePrefix(fmt.Sprintf("%s.%d.0/24", block, third))
			if slices.ContainsFunc(taken, candidate.Overlaps) {
				continue
			}
			// An abstract socket keeps suites that start side by side apart, before either has a route.
			if claim, err := new(net.ListenConfig).Listen(t.Context(), "unix", "@pgkeel-test-"+candidate.String()); err == nil {
				t.Cleanup(func() { require.NoError(t, claim.Close()) })
				return candidate.String()
			}
		}
	}
	t.Fatal("this machine has routes to all the private networks that the tests would use")
	return ""
}
