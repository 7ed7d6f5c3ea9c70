package e2e

import (
	"encoding/json"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

// atEveryPort gives check the owner's login for each port that speaks PostgreSQL's protocol.
// The witness's own server has no such role, so there even that login is refused.
func (c lab) atEveryPort(t *testing.T, check func(t *testing.T, config *pgx.ConnConfig, known bool)) {
	t.Helper()
	for _, node := range c.Nodes() {
		for _, port := range []string{"5432", "6432", "6433", "9999"} {
			config, err := pgx.ParseConfig(strings.Replace(c.NodeURI(t, node), ":5432/", ":"+port+"/", 1))
			require.NoError(t, err)
			t.Run(node+" "+port, func(t *testing.T) { check(t, config, node != "witness" || port != "5432") })
		}
	}
}

func requireRefused(t *testing.T, config *pgx.ConnConfig, change func(*pgx.ConnConfig)) {
	t.Helper()
	config = config.Copy()
	change(config)
	_, err := tryQuery(t, config, "SELECT 'in'")
	requireRefusal(t, err)
	require.ErrorContains(t, err, "failed to connect", "%s got into %s", config.User, config.Database)
}

func (c lab) everyPortRefusesAStranger(t *testing.T) {
	c.WaitHealthy(t)
	c.atEveryPort(t, func(t *testing.T, config *pgx.ConnConfig, known bool) {
		_, err := tryQuery(t, config, "SELECT 'in'")
		require.Equal(t, known, err == nil, "%v", err)
		requireRefused(t, config, func(c *pgx.ConnConfig) { c.Password += "x" })
		requireRefused(t, config, func(c *pgx.ConnConfig) { c.TLSConfig = nil })
	})

	for _, node := range c.Nodes() {
		step(t, "%s has no other ports than these", node)
		assert.Equal(t, "22 5432 5434 6432 6433 7432 7434 9999",
			c.Run(t, node, `ss -Hltun 'not src 127.0.0.0/8' | awk '{ sub(/.*:/, "", $5); print $5 }' | sort -nu | xargs`))

		step(t, "its agent wants a node's certificate, its metrics want TLS and change nothing, and its SSH wants a key")
		_, _, err := c.request(t, http.MethodPost, "https://"+c.Address(node)+":7432/v1/hurry")
		require.ErrorContains(t, err, "certificate required")
		for address, want := range map[string]int{
			"http://" + c.Address(node) + ":7432/v1/hurry": http.StatusBadRequest,
			"http://" + c.Address(node) + ":7434/metrics":  http.StatusBadRequest,
			c.monitor(node) + "/pause":                     http.StatusNotFound,
			c.monitor(node) + "/metrics/node":              http.StatusMethodNotAllowed,
		} {
			got, _, err := c.request(t, http.MethodPost, address)
			require.NoError(t, err)
			assert.Equal(t, want, got, address)
		}
		output, err := exec.CommandContext(t.Context(), "ssh", "-F", "none", "-o", "BatchMode=yes", "-o", "PubkeyAuthentication=no",
			"-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null", "admin@"+c.Address(node), "true").CombinedOutput()
		require.Error(t, err)
		assert.Contains(t, string(output), "Permission denied (publickey)")
	}
	assert.Contains(t, c.refused(t, "pg1", "pgkeel pause", ""), "run this with sudo")
}

func (c lab) aRoleStaysInItsDatabase(t *testing.T) {
	internal := c.secrets(t, "pg1").Internal
	c.atEveryPort(t, func(t *testing.T, config *pgx.ConnConfig, _ bool) {
		for _, database := range []string{"repmgr", "pgbouncer", "pgkeel_login", "template1", awkwardDatabase} {
			requireRefused(t, config, func(c *pgx.ConnConfig) { c.Database = database })
		}
		step(t, "pgkeel's own logins are no use from here, even with their passwords")
		for role, password := range map[string]string{"repmgr": internal["repmgr"], "pgkeel_pooler": internal["pooler"], "pgkeel_monitor": "", "pgbouncer": ""} {
			for _, database := range []string{"repmgr", "pgbouncer"} {
				requireRefused(t, config, func(c *pgx.ConnConfig) { c.User, c.Password, c.Database = role, password, database })
			}
		}
	})
}

func (c lab) everyPortRefusesAnotherNetwork(t *testing.T) {
	elsewhere := []string{"192.0.2.0/24"}
	c.Apply(t, cluster.Vars{"allowed_cidrs": elsewhere, "monitoring": cluster.Vars{"allowed_cidrs": elsewhere}})
	c.atEveryPort(t, func(t *testing.T, config *pgx.ConnConfig, _ bool) {
		requireRefused(t, config, func(*pgx.ConnConfig) {})
	})
	for _, node := range c.Nodes() {
		_, _, err := c.request(t, http.MethodGet, c.monitor(node)+"/metrics")
		require.Error(t, err)
		assert.Regexp(t, "EOF|reset", err.Error())
	}
}

func (c lab) servicesHaveNoPrivilegeToSpare(t *testing.T) {
	for unit, user := range map[string]string{
		"pgkeel": "postgres", "pgkeel-exporter@node": "pgkeel_monitor", "pgkeel-exporter@pgbouncer_read_write": "pgkeel_monitor", "pgkeel-exporter@pgbackrest": "postgres",
	} {
		if name, exporter := strings.CutPrefix(unit, "pgkeel-exporter@"); exporter {
			_, _, err := c.request(t, http.MethodGet, c.monitor("witness")+"/metrics/"+name)
			require.NoError(t, err)
		}
		process := "/proc/" + c.Run(t, "witness", "systemctl show --value --property MainPID "+unit)
		assert.Regexp(t, `(?s)^`+user+`\n.*CapBnd:\s+0+\n.*NoNewPrivs:\s+1\nSeccomp:\s+2`, c.Run(t, "witness", "stat -c %U "+process+"; cat "+process+"/status"), unit)
		assert.Contains(t, c.refused(t, "witness", "sudo touch "+process+"/root/usr/mark", ""), "Read-only", unit)
		if unit != "pgkeel" {
			for _, secret := range []string{"/etc/pgkeel/secrets.json", "/run/pgkeel/node.key", "/var/lib/postgresql/.ssh/id_ed25519"} {
				c.Run(t, "witness", "sudo test -s "+secret)
				assert.Regexp(t, "denied|No such", c.refused(t, "witness", "sudo nsenter --mount="+process+"/ns/mnt setpriv --reuid "+user+" --regid "+user+" --init-groups cat "+secret, ""))
			}
		}
	}
	const asExporter = "sudo -u pgkeel_monitor psql "
	primary := c.WaitHealthy(t).Primary
	assert.Contains(t, c.refused(t, primary, asExporter+"repmgr -c 'DELETE FROM pgkeel.probe'", ""), "permission denied")
	assert.Contains(t, c.refused(t, primary, asExporter+"app", ""), "no pg_hba.conf entry")
	assert.Contains(t, c.refused(t, primary, asExporter+"-p 6432 pgbouncer -c RELOAD", ""), "admin access needed")
}

type secrets struct {
	Internal, Roles, TLS map[string]string
}

func (c lab) secrets(t *testing.T, node string) (s secrets) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(c.Run(t, node, "sudo cat /etc/pgkeel/secrets.json")), &s))
	return s
}

func (c lab) logsHoldNoSecret(t *testing.T) {
	for _, node := range c.Nodes() {
		s := c.secrets(t, node)
		logs := c.Run(t, node, "sudo journalctl --output export; sudo find /var/log -path /var/log/journal -prune -o -type f -exec cat {} +")
		require.Contains(t, logs, "password authentication failed")
		for _, secret := range []string{
			s.Internal["repmgr"], s.Internal["pooler"], s.Roles["app"], awkwardPassword, passphrase, strings.Split(s.TLS["key"], "\n")[1], "SCRAM-SHA-256$",
		} {
			assert.False(t, strings.Contains(logs, secret), "the logs of %s hold %q", node, secret)
		}

		step(t, "the journal of %s is bounded, and no service writes a log beside it", node)
		assert.Regexp(t, `System Journal .* max 500M`, logs)
		assert.Empty(t, c.Run(t, node, `sudo find /var/log -type f -size +0 ! -path '/var/log/journal/*' ! -name 'cloud-init*' ! -name '[wb]tmp*' ! -name 'lastlog*'`))
	}
}
