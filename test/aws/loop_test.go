package aws

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/scenario"
)

func (d deployment) userDataFormsACluster(t *testing.T) {
	if realAccount != "" {
		t.Skip("nothing leads from this machine into the new VPC, and containers stand in only for moto's instances")
	}
	d.containers.boot(t, d)
	published := d.account.balancers(t)[0]
	balancer := startBalancer(t, published.DNSName, d.account.targetGroups(t, published)[6432])
	translatePort(t, 5432, d.account.targetGroups(t, published)[5432])

	t.Log("the nodes fetch their configuration unasked, and form a cluster")
	d.WaitHealthy(t)

	t.Log("an apply that adds a role returns once that role can log in")
	d.Apply(t, cluster.Vars{
		"wait_for_convergence": true, "wait_timeout_seconds": 180,
		"roles": object{"app": object{}, "Zoë": object{"password": givenPassword, "databases": []string{"app"}}, "late": object{"databases": []string{"app"}}},
	})
	secrets := d.account.secrets(t)
	require.NoError(t, os.WriteFile(os.Getenv("PGPASSFILE"), []byte("*:*:*:app:"+secrets["role/app"].SecretString+"\n"), 0o600))
	for role, password := range map[string]string{"late": secrets["role/late"].SecretString, "Zoë": givenPassword} {
		config, err := pgx.ParseConfig(d.URI(t, "app", "read_write"))
		require.NoError(t, err)
		config.User, config.Password = role, password
		conn, err := pgx.ConnectConfig(t.Context(), config)
		require.NoError(t, err)
		require.NoError(t, conn.Close(t.Context()))
	}

	t.Run("WAL reaches S3 encrypted", d.walReachesTheStore)
	t.Run("changes reach the running nodes", d.changesReachTheRunningNodes)

	t.Log("SSH trust and the keepalive for the balancer are in place")
	require.Equal(t, "pg2", d.Run(t, "pg1", "sudo -u postgres ssh -o BatchMode=yes pg2 cat /etc/pgkeel/node"))
	// A container may not set it.
	require.Contains(t, d.Run(t, "pg1", "/usr/lib/systemd/systemd-sysctl --cat-config"), "net.ipv4.tcp_keepalive_time = 60")

	t.Log("from here on, the nodes cannot reach the API")
	nft := exec.CommandContext(t.Context(), "nft", "--file", "-")
	nft.Stdin = strings.NewReader(fmt.Sprintf(`table ip api {
		chain input {
			type filter hook input priority filter
			ip saddr %s tcp dport %s reject with tcp reset
		}
	}
	`, vpcCIDR, motoPort))
	require.NoError(t, nft.Run())

	rebooted := d.Status(t).Primary
	scenario.LosePrimary(t, d.Cluster, func(string) {})
	_, err := d.SSH(rebooted, "sudo systemctl start pgkeel-fetch", "")
	require.Error(t, err, "the API was within reach after all")

	t.Run("WAL reaches S3 after the failover", d.walReachesTheStore)
	t.Run("a backup reaches S3 encrypted, and the drill restores it", d.aBackupIsRestoredFromTheStore)
	t.Run("backups go on while the witness is down", d.backupsGoOnWithoutTheWitness)

	t.Run("a wait that fails gives the node's own words", func(t *testing.T) {
		require.Error(t, d.TryApply(t, cluster.Vars{"postgresql_settings": object{"shared_buffers": "200MB", "work_mem": "9MB"}, "wait_timeout_seconds": 1}))
		require.Contains(t, unwrap(d.ApplyOutput), "connection refused")
		require.Contains(t, unwrap(d.ApplyOutput), "did not take the configuration")
	})

	t.Log("a node that cannot reach the primary fails the health check")
	require.Equal(t, http.StatusOK, balancer.check(t.Context(), d.Address(rebooted)))
	d.RunWithInput(t, rebooted, "sudo nft -f -", fmt.Sprintf(`table ip cut {
		chain output {
			type filter hook output priority filter
			ip daddr %s drop
		}
	}
	`, d.Address(d.Status(t).Primary)))
	cluster.Eventually(t, rebooted+" turns clients away", func() error {
		if status := balancer.check(t.Context(), d.Address(rebooted)); status != http.StatusServiceUnavailable {
			return fmt.Errorf("it answers %d", status)
		}
		return nil
	})
}
