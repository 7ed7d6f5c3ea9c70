package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience ends a wait that would never end. It is no claim about how long anything takes.
// A suite on emulated machines raises it.
var Patience = 3 * time.Minute

// Status is the public part of `pgkeel status --json`.
type Status struct {
	Cluster  string
	Healthy  bool
	Writable bool
	Epoch    int64
	Primary  string
	Sync     []string
	Nodes    []NodeStatus
	Problems []string
	Warnings []string
	Alerts   []Alert
	Jobs     map[string]Job
	Imports  []Import
}

// Import is how far one database has come.
type Import struct {
	Database, State string
	Tables          int
	TablesCopied    int      `json:"tables_copied"`
	LagSeconds      *float64 `json:"lag_seconds"`
	RetainedBytes   int      `json:"source_retained_bytes"`
}

// Alert is one that stands.
type Alert struct{ Name, Summary string }

// Job is the last run of one.
type Job struct {
	Started time.Time
	Seconds float64
	Summary string
	Failed  bool
}

// NodeStatus is one row of the status.
type NodeStatus struct {
	Name  string
	Role  string
	State string
}

// Node returns a node's row, or the zero value if it has none.
func (s Status) Node(name string) NodeStatus {
	for _, node := range s.Nodes {
		if node.Name == name {
			return node
		}
	}
	return NodeStatus{}
}

// Status requires some node to tell the status, healthy or not.
func (c *Cluster) Status(t *testing.T) Status {
	t.Helper()
	status, err := c.status()
	require.NoError(t, err)
	return status
}

// SeenFrom returns the cluster with the status of that node alone. A node with a fault may answer, and know little.
func (c *Cluster) SeenFrom(node string) *Cluster {
	seen := *c
	seen.Platform = oneNodesView{c.Platform, node}
	return &seen
}

type oneNodesView struct {
	Platform
	node string
}

func (v oneNodesView) StatusJSON() (string, error) { return v.SSH(v.node, "pgkeel status --json", "") }

// WaitHealthy waits until the cluster is healthy and has a synchronous standby.
func (c *Cluster) WaitHealthy(t *testing.T) Status {
	t.Helper()
	return c.WaitFor(t, "the cluster is healthy", func(s Status) bool { return s.Healthy && len(s.Sync) > 0 })
}

// WaitFor returns the first status that meets a condition.
func (c *Cluster) WaitFor(t *testing.T, what string, met func(Status) bool) Status {
	t.Helper()
	var status Status
	Eventually(t, what, func() (err error) {
		if status, err = c.status(); err == nil && !met(status) {
			return fmt.Errorf("the status is %+v", status)
		}
		return err
	})
	return status
}

// Pause is the time between two checks of Eventually.
var Pause = 250 * time.Millisecond

// Eventually repeats a check until it passes, and fails the test with its last error if it never does.
func Eventually(t *testing.T, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s: %v", what, err)
		}
		time.Sleep(Pause)
	}
}

func (c *Cluster) status() (Status, error) {
	// An unhealthy cluster prints its status and exits with an error.
	output, exit := c.StatusJSON()
	var status Status
	if err := json.Unmarshal([]byte(output), &status); err != nil {
		return Status{}, fmt.Errorf("no status in %q: %w", output, errors.Join(err, exit))
	}
	return status, nil
}
