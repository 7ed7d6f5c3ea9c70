package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

const builtImage = "../../build/images/container"

func (c lab) disksGrowAndDoNotShrink(t *testing.T) {
	size := func(gb int) cluster.Vars { return cluster.Vars{"machine": cluster.Vars{"disk_gb": gb}} }
	c.underWrites(t, func(cluster.Status, *ledger.Ledger) {
		c.Apply(t, size(5))
		step(t, "a size below the first is refused by the plan, and one below the present by the apply")
		c.refusedChange(t, size(2), "cannot shrink")
		c.refusedChange(t, size(4), "has 5 GB, and cannot shrink")
		c.Apply(t, size(5))
		for _, node := range c.Nodes() {
			bytes, err := strconv.Atoi(c.Run(t, node, "findmnt --noheadings --bytes --output SIZE /var/lib/pgkeel"))
			require.NoError(t, err)
			assert.Greater(t, bytes, 4<<30, node)
			assert.NotContains(t, c.agentLog(t, node), "clone:")
		}
	})
}

func (c lab) anotherMajorVersionIsRefused(t *testing.T) {
	step(t, "the plan reads the version in the image's package list")
	image := filepath.Join(t.TempDir(), "rootfs.tar")
	require.NoError(t, os.WriteFile(image, nil, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(image), "packages.txt"), []byte("postgresql-99\t99.1\n"), 0o600))
	output, err := c.Terraform(t, "plan", "-no-color", "-input=false", "-var=image="+image)
	require.Error(t, err)
	assert.Contains(t, output, "image has PostgreSQL 99")

	step(t, "without that list, the node refuses data of another version, and leaves it as it is")
	c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
		const contents = "sudo sh -c 'cd /var/lib/pgkeel && find data -type f -printf \"%p %s %T@\\n\" | sort | sha256sum'"
		standby := before.Sync[0]
		c.Run(t, standby, `sudo sh -c 'systemctl stop pgkeel-postgresql pgkeel && cd /var/lib/pgkeel && cp data/PG_VERSION /tmp && echo 12 >data/PG_VERSION'`)
		untouched := c.Run(t, standby, contents)
		c.Run(t, standby, "sudo systemctl start pgkeel")
		c.awaitProblem(t, "the data is from PostgreSQL 12")
		assert.Equal(t, untouched, c.Run(t, standby, contents))
		c.Run(t, standby, "sudo cp /tmp/PG_VERSION /var/lib/pgkeel/data")
	})
}

func (c lab) aRollIsInterruptedAndResumed(t *testing.T) {
	// The cluster outlives this test's temporary folder, and needs the image until its end.
	second := c.Path("second-image")
	build := exec.CommandContext(t.Context(), "sh", "-ec", `cp -rL "$0" "$1"; cd "$1"; touch second
		tar --append --file rootfs.tar ./second; sha256sum rootfs.tar >rootfs.tar.sha256`, builtImage, second)
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)

	c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
		step(t, "a plain apply only warns")
		boots := c.boots(t)
		for _, node := range c.Nodes() {
			c.Run(t, node, "sudo touch /var/lib/pgkeel/marker && sudo sync --file-system /var/lib/pgkeel")
		}
		c.Apply(t, cluster.Vars{"image": second + "/rootfs.tar", "machine": cluster.Vars{"memory_mb": 1280, "disk_gb": c.Var("machine").(cluster.Vars)["disk_gb"]}})
		assert.Contains(t, c.ApplyOutput, "scripts/roll")
		assert.Equal(t, boots, c.boots(t))

		step(t, "the roll is interrupted with a node drained, and then with a machine half made")
		c.InterruptRoll(t, before.Sync[0]+" is drained")
		c.InterruptRoll(t, `terraform_data.machine["witness"]: Creating`)
		assert.Contains(t, c.Roll(t), "every machine is up to date")

		for _, node := range c.Nodes() {
			c.Run(t, node, "sudo test -e /second -a -e /var/lib/pgkeel/marker")
			assert.NotContains(t, c.agentLog(t, node), "clone:")
		}
		c.everywhere(t, "shared_buffers", "320MB")
		after := c.Status(t)
		assert.Equal(t, before.Epoch+1, after.Epoch)
		assert.Contains(t, c.agentLog(t, after.Primary), "event switchover")
	})
	c.RequireEmptyPlan(t)
}

func (c lab) anyNodeIsReplaced(t *testing.T) {
	const identity = "SELECT system_identifier FROM pg_control_system()"
	first := c.SQL(t, "pg1", identity)
	for _, part := range []string{"pin", "disk"} {
		for _, role := range []string{"primary", "witness"} {
			c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
				node := map[string]string{"primary": before.Primary, "witness": "witness"}[role]
				step(t, "the %s of %s, the %s, is replaced without warning", part, node, role)
				c.Run(t, node, "sudo touch /old /var/lib/pgkeel/old && sudo sync --file-system /var/lib/pgkeel")
				output, err := c.Replace(t, fmt.Sprintf("module.pgkeel.terraform_data.%s[%q]", part, node))
				require.NoError(t, err, output)
				left := c.Run(t, node, "sudo find / /var/lib/pgkeel -maxdepth 1 -name old")
				assert.Equal(t, map[string]string{"pin": "/var/lib/pgkeel/old"}[part], left)
			})
		}
	}
	for _, node := range c.dataNodes() {
		assert.Equal(t, first, c.SQL(t, node, identity))
	}
}
