package bench

import (
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"pgkeel/test/bench/patroni"
	"pgkeel/test/bench/report"
	"pgkeel/test/cluster"
)

// manager is what keeps the database available: pgkeel or Patroni.
type manager interface {
	WaitHealthy(t *testing.T) cluster.Status
	Switchover(t *testing.T, before cluster.Status)
}

type agents struct{ *cluster.Cluster }

func (a agents) Switchover(t *testing.T, before cluster.Status) {
	t.Helper()
	a.Run(t, "witness", "sudo pgkeel switchover --to "+before.Sync[0])
}

// subject is a cluster that is being measured.
type subject struct {
	manager
	machines *cluster.Cluster
	setup    report.Setup
	uri      string
	// floats is set if the clients' address moves among the nodes.
	floats bool
	// period is no shorter than any that the setup polls with.
	period time.Duration
}

// blueprint is how a subject is made.
type blueprint struct {
	setup               report.Setup
	twoReplicas, pooled bool
	// multiHost does without a floating address.
	multiHost bool
	// roomy has disks for two large databases, and their WAL.
	roomy bool
}

func (b blueprint) start(t *testing.T) subject {
	t.Helper()
	vars := cluster.Vars{"machine": cluster.Vars{"disk_gb": 8}}
	if b.roomy {
		vars["machine"] = cluster.Vars{"disk_gb": 16}
	}
	if b.twoReplicas {
		vars["topology"] = "two-replica"
	}
	way := "read_write"
	if b.multiHost {
		vars["endpoint"], way = cluster.Vars{"floating": false}, "multi_host"
	}
	if b.setup.IsPgkeel() {
		vars["failover"] = cluster.Vars{"profile": keys[b.setup]}
	} else {
		image, err := filepath.Abs(filepath.Join(patroniImage, "rootfs.tar"))
		require.NoError(t, err)
		vars["image"], vars["backup"] = image, cluster.Vars{"enabled": false}
	}

	c := cluster.Start(t, cluster.Options{Vars: vars})
	s := subject{manager: agents{c}, machines: c, setup: b.setup, uri: c.URI(t, "app", way), floats: b.setup.IsPgkeel() && !b.multiHost, period: time.Second}
	// Its work is done, and on each boot it would take the processor from the hosts that stay up.
	s.onEach(t, c.Nodes(), "sudo touch /etc/cloud/cloud-init.disabled")
	if !b.setup.IsPgkeel() {
		s.manager = patroni.Replace(t, c, patroni.Options{Fastest: b.setup == report.PatroniFastest, Pooled: b.pooled, Freezable: b.pooled})
	}
	if b.setup == report.PatroniDefault {
		s.period = 10 * time.Second
	}
	return s
}

// beginSegment stands for the WAL that a real cluster writes between two faults. Each promotion leaves two copies of its segment
// until the WAL has moved on, and pg_rewind copies them all: dozens would choke the one disk that these hosts share.
func (s subject) beginSegment(t *testing.T, primary string) {
	t.Helper()
	if s.setup.IsPgkeel() {
		s.machines.SQL(t, primary, "SELECT pg_switch_wal()")
	}
}

// placeAddress leaves the node as the only candidate for a moment. The others do not take the address back.
func (s subject) placeAddress(t *testing.T, node string) {
	t.Helper()
	if !s.floats {
		return
	}
	others := slices.DeleteFunc(s.machines.Nodes(), func(other string) bool { return other == node })
	cluster.Eventually(t, node+" holds the address", func() error {
		if s.machines.HoldsAddress(t, node) {
			return nil
		}
		// An agent may start its keepalived again too soon, which cancels the stop and takes another try.
		s.onEach(t, others, "sudo systemctl stop pgkeel-keepalived || true")
		s.machines.Run(t, node, "for try in $(seq 50); do ip -brief address | grep -qF ' "+s.machines.EndpointHost(t)+"/' && break; sleep 0.1; done")
		s.onEach(t, others, "sudo systemctl start pgkeel-keepalived")
		return errors.New("it does not keep it")
	})
}

// onEach runs a command on the nodes at once, and returns what each printed.
func (s subject) onEach(t *testing.T, nodes []string, command string) []string {
	t.Helper()
	outputs, failures := make([]string, len(nodes)), make([]error, len(nodes))
	var running sync.WaitGroup
	for i, node := range nodes {
		running.Go(func() { outputs[i], failures[i] = s.machines.SSH(node, command, "") })
	}
	running.Wait()
	for i, err := range failures {
		require.NoError(t, err, "%s on %s", command, nodes[i])
	}
	return outputs
}
