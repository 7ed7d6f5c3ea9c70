package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

// fileDamages are shell commands on "$file". All but the last leave the word "wrecked" to be found afterwards.
var fileDamages = []struct{ name, command string }{
	{"garbage", `if [[ -f $file ]]; then echo wrecked >"$file"; else rm -f "$file"; echo wrecked >"$file"; fi`},
	// The agent may restore the file between any two commands.
	{"a directory", `mkdir "$file~"; echo wrecked >"$file~/inside"; until mv -T "$file~" "$file" 2>/dev/null; do rm -rf "$file"; done`},
	{"missing", `rm -f "$file"`},
}

// agentsFiles lists all that a node has, but for the state, which has a test of its own, and pgBackRest's locks.
const agentsFiles = `{
	find /run/pgkeel -name damaged -prune -o -name pgbackrest -prune -o ! -type d -print
	find /var/lib/pgkeel -maxdepth 2 -type f -name '*.json*' ! -name state.json
	find /var/lib/pgkeel/data -maxdepth 1 -name 'postgresql*.conf' -o -name standby.signal
} | sort`

// steadyFiles are those whose content follows from the spec and the roles.
// Each rewind writes its own settings anew, and pgpool's weights follow the replicas' lag.
const steadyFiles = `sudo sh -c 'cd /run/pgkeel && cksum *.conf *.ini *.users *.crt node.key pgpass /var/lib/pgkeel/data/postgresql.conf |
	grep -v -e pg_rewind.conf -e pgpool.conf; grep -v backend_weight pgpool.conf | cksum; ls /var/lib/pgkeel/data/*.signal; true' 2>/dev/null`

func (c lab) awaitOutput(t *testing.T, node, command, want string) {
	t.Helper()
	cluster.Eventually(t, node+" has its files again", func() error {
		found, err := c.SSH(node, command, "")
		if err == nil && strings.TrimSpace(found) != want {
			return fmt.Errorf("it has\n%s\nand not\n%s", found, want)
		}
		return err
	})
}

// everyFileIsDamaged takes them all at once, since none is restored from another that it could miss.
func (c lab) everyFileIsDamaged(t *testing.T) {
	for _, damage := range fileDamages {
		t.Run(damage.name, func(t *testing.T) {
			c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
				for _, node := range []string{before.Sync[0], before.Primary, "witness"} {
					sound := c.Run(t, node, steadyFiles)
					// Without its sockets the agent restarts, and would render everything anyway. So they come second.
					for _, kind := range []string{"! -S", "-S"} {
						files := c.RunWithInput(t, node, "sudo -u postgres bash -e", fmt.Sprintf(
							"cd /; for file in $(%s); do if [[ %s $file ]]; then %s; echo $file; fi; done", agentsFiles, kind, damage.command))
						require.NotEmpty(t, files)
						t.Log(node, strings.Fields(files))
						c.awaitOutput(t, node, steadyFiles, sound)
					}
					c.awaitOutput(t, node, "sudo test -S /run/pgkeel/agent.sock -a -S /run/pgkeel/syslog/dev-log", "")
					// The others may answer before this node's new agent takes commands.
					c.SeenFrom(node).WaitHealthy(t)
					if damage.name != "missing" {
						c.Run(t, node, `sudo sh -c 'grep -r wrecked /run/pgkeel/damaged/pg_hba.conf /var/lib/pgkeel/damaged/*/data/postgresql.conf'`)
					}
					c.Run(t, node, "sudo rm -rf /run/pgkeel/damaged /var/lib/pgkeel/damaged")
				}

				step(t, "all that needs those files still works")
				c.switchOver(t)
				c.WaitHealthy(t)
				// The agent may be making up for the backups that it has forgotten.
				for _, job := range []string{"backup", "verify"} {
					cluster.Eventually(t, "a "+job+" has passed", func() error {
						_, err := c.SSH("witness", "sudo pgkeel "+job, "")
						return err
					})
				}
			})
		})
	}
}

func (c lab) filesAreDamagedAtBoot(t *testing.T) {
	c.underWrites(t, func(before cluster.Status, _ *ledger.Ledger) {
		standby := before.Sync[0]
		c.RunWithInput(t, standby, "sudo bash -e", `systemctl stop pgkeel pgkeel-postgresql
			cd /var/lib/pgkeel; rm data/standby.signal; truncate --size 0 *.json.spare data/postgresql.conf
			for file in outbox.json probe.json archive.json /etc/pgkeel/spec.json; do echo wrecked >$file; done; chown postgres: *.json; sync`)
		c.powerOff(t, standby)()
		c.WaitHealthy(t)
		assert.NotContains(t, c.agentLog(t, standby), "clone:")
		c.Run(t, standby, `sudo sh -c 'cd /var/lib/pgkeel; for file in outbox probe archive; do grep wrecked damaged/*/$file.json || exit; done; rm -r damaged /etc/pgkeel/damaged'`)
	})
}

func (c lab) theConfigurationIsDamaged(t *testing.T) {
	standby := c.WaitHealthy(t).Sync[0]
	// A delivery that comes from a peer spells out the empty fields.
	const sound = `sudo sh -c 'cd /etc/pgkeel && cat node && python3 -c "
import json
def load(name):
    return json.load(open(name + \".json\"), object_hook=lambda fields: {key: value for key, value in fields.items() if value})
print(all(load(name) == load(\"delivery\")[name] for name in (\"spec\", \"secrets\")))"'`
	damages := map[string]string{"one letter of secrets.json": `sed -i -E 's/("pooler": ?")/\1wrecked/' secrets.json; grep -q wrecked secrets.json`}
	for _, file := range []string{"node", "spec.json", "secrets.json", "delivery.json"} {
		damages["garbage in "+file], damages["no "+file] = "echo wrecked >"+file, "rm "+file
	}
	damages["no secrets.json at the agent's start"] = "systemctl stop pgkeel; rm secrets.json; systemctl start --no-block pgkeel"
	for name, damage := range damages {
		step(t, "%s", name)
		c.RunWithInput(t, standby, "sudo bash -e", "cd /etc/pgkeel; rm -rf damaged; "+damage)
		c.awaitOutput(t, standby, sound, standby+"\nTrue")
		c.WaitHealthy(t)
		if strings.Contains(damage, "wrecked") {
			c.Run(t, standby, "sudo grep -rq wrecked /etc/pgkeel/damaged")
		}
	}
}
