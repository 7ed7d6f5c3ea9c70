package operator

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// converge is the least that a platform's script has. Its argument is how `deliver` ends, by node.
const converge = `set -euo pipefail
cluster=orders PGKEEL_NODES='pg1=one pg2=two witness=three bi=four' PGKEEL_SSH_USER=admin PGKEEL_SSH_KEY=key PGKEEL_KNOWN_HOSTS=
source modules/cluster/scripts/ssh.sh
source modules/cluster/scripts/converge.sh
deliver() { case $1 in $DELIVER *) return 0 ;; esac; }
ssh_prepare
converge '2 false $OLDER'`

func TestAnApplyConverges(t *testing.T) {
	for name, c := range map[string]struct{ deliver, older, ssh, progress, verdict string }{
		"at once":                   {progress: "(?s)pg1 has booted.*witness has booted.*bi has booted"},
		"after a wait":              {deliver: `pg2) [[ -e booted ]] || { touch booted; return 1; } ;;`, progress: `(?s)witness has booted.*pg2 has booted`},
		"not with a node":           {deliver: `pg2) echo off; return 69 ;;`, progress: "Log of pg2", verdict: "pg2 did not take the configuration: off\nThe other nodes have it"},
		"not without a new replica": {deliver: `bi) echo off; return 69 ;;`, verdict: "bi did not take the configuration: off"},
		"with no node, when time runs out between two": {
			deliver: `p* | w* | b*) [[ $1 != pg2 ]] || sleep 2; echo "$1 is silent"; return 1 ;;`,
			verdict: "^pg1 did not take the configuration: pg1 is silent\npg2 .*\nwitness .*\nbi .*\nNo node of 'orders'",
		},
		"after a wait that a slow node has used up": {
			deliver:  `pg1) sleep 2 ;; pg2) [[ -e booted ]] || { touch booted; return 1; } ;;`,
			progress: `(?s)witness has booted.*pg2 has booted`,
		},
		"without an older replica": {
			deliver: `bi) echo off; return 69 ;;`, older: "bi", ssh: `case $* in *OLDER_REPLICAS=bi*ABSENT_REPLICAS=,bi*) ;; *) exit 1 ;; esac`, progress: "the read replica bi did not take",
		},
		"not if refused":  {deliver: `pg1) echo bad setting; return 65 ;;`, verdict: "^bad setting$"},
		"not in health":   {ssh: `echo "  - pg2 lags" >&2; exit 1`, verdict: "^pg2 lags\nThe cluster 'orders' did not become healthy"},
		"not without SSH": {ssh: `echo timed out >&2; exit 255`, verdict: "^timed out\nThe cluster"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t)
			m.standIn(t, "ssh", c.ssh)
			script := strings.NewReplacer("$DELIVER", c.deliver, "$OLDER", c.older).Replace(converge)
			progress, _ := m.run(t, "bash", "modules/cluster/scripts/verdict", "keep", "id", "bash", "-c", script)
			assert.Regexp(t, c.progress, progress)
			verdict, err := m.run(t, "bash", "modules/cluster/scripts/verdict", "tell", "id")
			assert.Equal(t, c.verdict != "", err != nil, verdict)
			assert.Regexp(t, c.verdict, verdict)
		})
	}
}

// outdatedCluster stands in for Terraform, with a cluster whose pg1 is outdated until an apply.
const outdatedCluster = `echo "$2 with ${TF_CLI_CONFIG_FILE-the usual configuration}" >>calls
pending='["pg1"]'
[ ! -e applied ] || pending='[]'
case $2 in
  show) echo '{"planned_values": {"outputs": {"pending_roll": {"value": '$pending'}}}, "resource_changes": [
    {"address": "pin", "mode": "managed", "type": "terraform_data", "name": "pin", "index": "pg1", "change": {"actions": ["no-op"]}}]}' ;;
  output) echo '{"nodes": {"value": {"pg1": {"address": "one"}}}, "ssh": {"value": {"user": "admin", "known_hosts": ""}}}' ;;
  apply) touch applied ;;
esac`

func rollable(t *testing.T) *machine {
	t.Helper()
	m := newMachine(t)
	m.install(t, "jq")
	m.standIn(t, "terraform", outdatedCluster)
	m.standIn(t, "ssh", `case $* in *drain) echo drained ;; *) echo '{"nodes": [{"name": "pg1", "state": "serving"}]}' ;; esac`)
	return m
}

func TestARollRunsThroughALink(t *testing.T) {
	m := rollable(t)
	require.NoError(t, os.Symlink("../my checkout/scripts/roll", filepath.Join(m.bin, "roll")))
	assert.Equal(t, "roll: replacing pg1\ndrained\nroll: every machine is up to date", m.mustRun(t, "roll", "--yes", "."))
}

func TestACheckRunsThroughALink(t *testing.T) {
	m := newMachine(t)
	m.install(t, "go")
	// The caches of the machine that runs the tests save a download and a build.
	settings, err := exec.CommandContext(t.Context(), "go", "env", "GOCACHE", "GOMODCACHE", "GOPROXY").Output()
	require.NoError(t, err)
	values := strings.Split(string(settings), "\n")
	m.environment = append(m.environment, "GOCACHE="+values[0], "GOMODCACHE="+values[1], "GOPROXY="+values[2])
	require.NoError(t, os.Symlink(m.path("scripts/check"), filepath.Join(m.bin, "check")))

	write(t, m.path("root/main.tf"), `variable "role" { type = object({ password = optional(string) }) }`)
	write(t, m.path("root/terraform.tfvars"), `role = { pasword = "secret" }`)
	output, err := m.run(t, "check", "root")
	require.Error(t, err)
	assert.Contains(t, output, "pasword")
}

func TestAnotherPlatformIsRefusedByName(t *testing.T) {
	for _, platform := range []string{"Darwin arm64", "Darwin x86_64", "Linux aarch64"} {
		m := newMachine(t)
		m.standIn(t, "uname", "echo "+platform)
		write(t, m.path("images/build"), read(t, repository+"/images/build"))
		host := []string{"modules/local/scripts/host", "orders", "owner"}
		for _, command := range [][]string{append(host, "create-cluster"), {"scripts/tools", "up"}, {"images/build"}, {"scripts/lab", "up"}} {
			output, err := m.run(t, "bash", command...)
			require.Error(t, err, command)
			assert.Regexp(t, `^[^\n]*Linux on x86-64, and this is `+platform+`[^\n]*$`, output, command)
		}
		assert.Empty(t, m.mustRun(t, "bash", append(host, "remove-cluster")...), "a destroy follows the refused apply")
	}
}
