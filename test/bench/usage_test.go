package bench

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"pgkeel/test/bench/report"
)

// usage is CPU time in seconds.
type usage map[report.Component]float64

func (u usage) total() float64 { return report.Series(slices.Collect(maps.Values(u))).Sum() }

// units are the cgroups of each component, under a host's own. Patroni runs PostgreSQL in its own unit.
var units = map[report.Component][]string{
	report.Client:    {"system.slice/ssh*", "user.slice"},
	report.HAProxy:   {"system.slice/*haproxy.service"},
	report.Pgbouncer: {"system.slice/*pgbouncer.slice", "system.slice/pooler.service"},
	report.Manager:   {"system.slice/pgkeel.service", "system.slice/etcd.service"},
	report.Primary:   {"system.slice/pgkeel-postgresql.service", "system.slice/patroni.service"},
}

// spentOn returns the CPU time that the cluster's hosts use while work runs. It reads their cgroups from outside,
// which costs them nothing and also works while they are frozen.
func (s subject) spentOn(t *testing.T, primary string, work func()) usage {
	t.Helper()
	before := s.usage(t, primary)
	work()
	spent := s.usage(t, primary)
	for component := range spent {
		spent[component] -= before[component]
	}
	return spent
}

func (s subject) usage(t *testing.T, primary string) usage {
	t.Helper()
	root := "/sys/fs/cgroup"
	if _, err := os.Stat(root + "/unified"); err == nil {
		root += "/unified"
	}
	root = filepath.Join(root, "pgkeel-"+s.machines.Var("name").(string))
	seconds := func(cgroup string) float64 { return figure(t, `usage_usec (\d+)`, read(t, cgroup+"/cpu.stat")) / 1e6 }

	used := usage{}
	for _, node := range s.machines.Nodes() {
		for component, patterns := range units {
			switch {
			case component != report.Primary || node == primary:
			case strings.HasPrefix(node, "pg"):
				component = report.Standby
			default:
				continue
			}
			for _, pattern := range patterns {
				cgroups, err := filepath.Glob(filepath.Join(root, node, "payload", pattern))
				require.NoError(t, err)
				for _, cgroup := range cgroups {
					used[component] += seconds(cgroup)
				}
			}
		}
	}
	used[report.Other] = seconds(root) - used.total()
	return used
}
