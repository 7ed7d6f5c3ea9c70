// Package libvirt tests the libvirt roots on emulated machines. `make test-libvirt` runs it.
package libvirt

import (
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
	"pgkeel/test/scenario"
)

func TestMain(m *testing.M) {
	cluster.Patience, cluster.Silence = 30*time.Minute, time.Minute
	ledger.Patience, ledger.Deadline = cluster.Patience, 30*time.Second
	// At the usual pace, the tests' own clients would take most of an emulated machine's time.
	ledger.Interval, cluster.Pause = 500*time.Millisecond, 3*time.Second
	os.Exit(m.Run())
}

func TestThreeNodes(t *testing.T) {
	c := start(t, "libvirt-three-node", nil)
	t.Run("the backup disk grows", func(t *testing.T) { theBackupDiskGrows(t, c) })
	survivesAPowerCut(t, c)
	t.Run("a read replica comes and goes", func(t *testing.T) { aReadReplicaComesAndGoes(t, c) })
	leaveARow(t, c)
	protectionHoldsUntilLifted(t, c)
	t.Run("the backups outlive the destroy", func(t *testing.T) { anotherClusterIsRestoredFrom(t, c) })
}

func TestTwoReplicasOnABridge(t *testing.T) {
	c := start(t, "libvirt-two-replica", onTheBridge(cluster.Vars{"host": "192.0.2.10"}))
	survivesAPowerCut(t, c)
	protectionHoldsUntilLifted(t, c)
}

func survivesAPowerCut(t *testing.T, c *cluster.Cluster) {
	t.Run("the machines are as promised", func(t *testing.T) { machinesAreAsPromised(t, c) })
	t.Run("the primary loses power", func(t *testing.T) { scenario.LosePrimary(t, c, func(string) {}) })
	t.Run("a plan from another machine is empty", func(t *testing.T) { c.Elsewhere(t).RequireEmptyPlan(t) })
}

// prepare initialises a root for a protected cluster.
func prepare(t *testing.T, env string, changes cluster.Vars) *cluster.Cluster {
	t.Helper()
	vars := cluster.Vars{
		"domain_type":          "qemu",
		"machine":              cluster.Vars{"cpus": 1, "memory_mb": 1024, "disk_gb": 2},
		"failover":             cluster.Vars{"profile": "patient"},
		"wait_timeout_seconds": cluster.Patience.Seconds(),
	}
	maps.Copy(vars, changes)
	c := cluster.PrepareLibvirt(t, env, cluster.Options{Vars: vars})
	t.Cleanup(func() {
		if c.Var("deletion_protection") == nil {
			// A broken cluster fails this apply, and still gives up its protection.
			_ = c.TryApply(t, cluster.Vars{"deletion_protection": false, "wait_timeout_seconds": 1})
		}
	})
	return c
}

func start(t *testing.T, env string, changes cluster.Vars) *cluster.Cluster {
	t.Helper()
	c := prepare(t, env, changes)
	began := time.Now()
	c.Apply(t, nil)
	t.Logf("the apply took %.0f s", time.Since(began).Seconds())

	assert.Contains(t, c.ApplyOutput, "witness has booted")
	owner, err := pgx.ParseConfig(c.URI(t, "app", "read_write"))
	require.NoError(t, err)
	for _, secret := range []string{owner.Password, "PRIVATE KEY"} {
		assert.False(t, strings.Contains(c.ApplyOutput, secret), "the apply printed a secret")
	}
	assert.Empty(t, c.Traces(t)["seed"], "a seed, with its secrets, stayed on this machine")
	return c
}

// onTheBridge returns the inputs for the sandbox's bridge.
func onTheBridge(endpoint cluster.Vars) cluster.Vars {
	return cluster.Vars{
		"network_cidr":  "192.0.2.0/24",
		"allowed_cidrs": []string{"192.0.2.1/32"},
		"endpoint":      endpoint,
		"bridge": cluster.Vars{
			"name":      "br0",
			"addresses": cluster.Vars{"pg1": "192.0.2.101", "pg2": "192.0.2.102", "pg3": "192.0.2.103", "witness": "192.0.2.104"},
		},
	}
}

func machinesAreAsPromised(t *testing.T, c *cluster.Cluster) {
	assert.Regexp(t, `Autostart: +enable`, c.Virsh(t, "dominfo", "pg1"))
	assert.Contains(t, c.Virsh(t, "ttyconsole", "pg1"), "/dev/pts/")
	definition := c.Virsh(t, "dumpxml", "pg1")
	assert.Regexp(t, `(?s)pg1-root\.qcow2.*<backingStore.*base-\w+\.qcow2`, definition)
	assert.Regexp(t, `type='raw' cache='none'/>\s*<source file='[^']*pg1-data\.raw'`, definition)

	appArmorWouldAllowTheDisks(t, c, definition)

	assert.Equal(t, "/dev/vdb", c.Run(t, "pg1", "findmnt --noheadings --output SOURCE /var/lib/pgkeel"))
	assert.Equal(t, "write back", c.Run(t, "pg1", "cat /sys/block/vdb/queue/write_cache"), "the guest would send no flushes")
	if c.Var("ntp_servers") == nil {
		assert.Empty(t, c.Run(t, "pg1", "sudo chronyc -c sources"))
	}
	assert.Empty(t, c.Run(t, "pg1", "systemctl --failed --no-legend"))
}

// libvirt's helper derives a domain's profile from its definition, and can do so with AppArmor off.
func appArmorWouldAllowTheDisks(t *testing.T, c *cluster.Cluster, definition string) {
	helper := exec.CommandContext(t.Context(), "/usr/lib/libvirt/virt-aa-helper", "--dryrun", "--create", "--uuid", "libvirt-"+c.Virsh(t, "domuuid", "pg1"))
	helper.Stdin = strings.NewReader(definition)
	profile, err := helper.CombinedOutput()
	require.NoError(t, err, "%s", profile)
	for _, rule := range []string{`pg1-root\.qcow2" rw`, `base-\w+\.qcow2" r`, `pg1-data\.raw" rw`, `pg1-seed\.iso" r`} {
		assert.Regexp(t, rule, string(profile))
	}
}

func protectionHoldsUntilLifted(t *testing.T, c *cluster.Cluster) {
	t.Log("a destroy is refused, and removes nothing")
	before := c.Traces(t)
	require.Len(t, before["domain"], len(c.Nodes()))
	output, err := c.TryDestroy(t)
	require.Error(t, err)
	assert.Contains(t, output, "deletion_protection is on")
	for kind, after := range c.Traces(t) {
		assert.ElementsMatch(t, before[kind], after)
	}
	c.WaitHealthy(t)

	t.Log("without the protection, a destroy leaves nothing but the backup disk")
	c.Apply(t, cluster.Vars{"deletion_protection": false})
	c.Destroy(t)
}
