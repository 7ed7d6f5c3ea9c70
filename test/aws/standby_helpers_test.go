package aws

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

func with(base, changes map[string]any) map[string]any {
	merged := maps.Clone(base)
	maps.Copy(merged, changes)
	return merged
}

// addOrders returns their sum.
func (s *sites) addOrders(t *testing.T) string {
	t.Helper()
	primary := s.source.WaitHealthy(t).Primary
	s.source.SQL(t, primary, strings.Replace(addOrders, "\n", "\nSET ROLE app;", 1))
	return s.source.SQL(t, primary, sumOrders)
}

func ask(t *testing.T, c *cluster.Cluster, endpoint, query string) (answer string, err error) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), c.URI(t, "app", endpoint)+"&connect_timeout=10")
	if err != nil {
		return "", err
	}
	defer conn.Close(t.Context())
	err = conn.QueryRow(t.Context(), query).Scan(&answer)
	return answer, err
}

func awaitAnswer(t *testing.T, who, want string, get func() (string, error)) {
	t.Helper()
	cluster.Eventually(t, who+" has the orders "+want, func() error {
		got, err := get()
		if got = strings.TrimSpace(got); err == nil && got != want {
			err = fmt.Errorf("it has %s", got)
		}
		return err
	})
}

func awaitOrders(t *testing.T, c *cluster.Cluster, endpoint, want string) {
	t.Helper()
	_, query, _ := strings.Cut(sumOrders, "\n")
	awaitAnswer(t, endpoint, want, func() (string, error) { return ask(t, c, endpoint, query) })
}

func awaitOrdersEverywhere(t *testing.T, c *cluster.Cluster, want string) {
	t.Helper()
	for _, node := range c.Nodes() {
		if node != "witness" {
			awaitAnswer(t, node, want, func() (string, error) {
				return c.SSH(node, "sudo -iu postgres psql -XAtq -v ON_ERROR_STOP=1", sumOrders)
			})
		}
	}
}

type followingStatus struct {
	Healthy, Writable bool
	Following         *struct {
		Source     string
		LagSeconds float64 `json:"lag_seconds"`
	}
}

// awaitFollowing waits until the cluster is a healthy standby cluster.
func awaitFollowing(t *testing.T, c *cluster.Cluster) (status followingStatus) {
	t.Helper()
	cluster.Eventually(t, "the standby cluster is healthy", func() error {
		output, err := c.StatusJSON()
		if err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		return json.Unmarshal([]byte(output), &status)
	})
	require.NotNil(t, status.Following, "it is no standby cluster")
	return status
}

func awaitBackup(t *testing.T, c *cluster.Cluster) {
	t.Helper()
	c.WaitFor(t, "it has a backup", func(s cluster.Status) bool { return strings.Contains(s.Jobs["backup"].Summary, "The full backup") })
}

func awaitSuccessor(t *testing.T, c *cluster.Cluster, old string) {
	t.Helper()
	c.WaitFor(t, "another node than "+old+" takes writes", func(s cluster.Status) bool { return s.Primary != old && s.Writable })
}

const readAgentLog = "sudo journalctl --boot --unit pgkeel --output cat"

func agentLog(t *testing.T, c *cluster.Cluster, node string) string {
	t.Helper()
	return c.Run(t, node, readAgentLog)
}

func awaitLog(t *testing.T, c *cluster.Cluster, node, words string) {
	t.Helper()
	cluster.Eventually(t, node+" logs "+words, func() error {
		log, err := c.SSH(node, readAgentLog, "") // it may be booting
		if err == nil && !strings.Contains(log, words) {
			err = fmt.Errorf("it has logged:\n%s", log)
		}
		return err
	})
}

// refused returns what a command that must fail printed.
func refused(t *testing.T, c *cluster.Cluster, node, command string) string {
	t.Helper()
	output, err := c.SSH(node, command+" 2>&1", "")
	require.Error(t, err, "%s succeeded:\n%s", command, output)
	return output
}

// beginCutover is for a source that is retired. It kills the command at the first vote, and returns the chosen node.
func beginCutover(t *testing.T, c *cluster.Cluster) string {
	t.Helper()
	begun := c.Run(t, "witness", `sudo sh -c 'pgkeel cutover >/run/cutover 2>&1 & for i in $(seq 3000); do `+
		`grep -qs vote /var/lib/pgkeel/following.json && break; sleep 0.02; done; kill -KILL $!; cat /run/cutover'`)
	require.Contains(t, begun, "None is lost")
	require.NotContains(t, begun, "takes writes")
	_, chosen, _ := strings.Cut(begun, "Making ")
	return chosen[:len("pg1")]
}

// wipe cuts a node's power, and boots it with nothing on its data disk.
func wipe(t *testing.T, c *cluster.Cluster, node string) {
	t.Helper()
	c.Inject(t, cluster.PowerOff, node)
	_, err := c.OnDisk(t, node, "test -s following.json; find . -mindepth 1 -delete")
	require.NoError(t, err)
	c.Inject(t, cluster.PowerOn, node)
}

// requireWayToS3Of applies only that part of the VPC.
func (d deployment) requireWayToS3Of(t *testing.T, region string) {
	t.Helper()
	output, err := d.Terraform(t, "apply", "-auto-approve", "-input=false", "-no-color", "-target=module.vpc.aws_vpc_endpoint.distant_s3")
	require.NoError(t, err, output)
	type endpoint struct{ ServiceName, VpcEndpointType string }
	require.Contains(t, call[struct{ VpcEndpoints []endpoint }](t, d.account, "ec2 describe_vpc_endpoints", object{}).VpcEndpoints,
		endpoint{"com.amazonaws." + region + ".s3", "Interface"})
}
