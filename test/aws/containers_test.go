package aws

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

// hostAddress is this process on the containers' network, in the quarter of the VPC that has no subnet.
const hostAddress = "10.42.3.1"

// containers stand in for the instances, which moto does not run. The local platform's script boots them.
type containers struct {
	*cluster.Connections
	name  string
	nodes []string
}

// boot gives each container an instance's address and user data. Vendor data points its SDK at moto.
func (c *containers) boot(t *testing.T, d deployment) {
	t.Helper()
	_, err := c.host("", "create-cluster", encode(t, object{
		"name": c.name, "root_module": d.Path(""), "cidr": vpcCIDR,
		"host_address": hostAddress, "host_mac": "02:00:00:00:00:01", "endpoint_address": "10.42.3.2",
	}))
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(c.Logs())
		}
		_, err := c.host("", "remove-cluster")
		require.NoError(t, err)
	})

	image, err := filepath.Abs(filepath.Join(repository, "build", "images", "container", "rootfs.tar"))
	require.NoError(t, err)
	checksum, err := os.ReadFile(image + ".sha256")
	require.NoError(t, err, "`make image` builds it")
	dropIn := "[Service]\nEnvironment=" + strings.Join(motoEnvironment(hostAddress), " ") + "\n"
	vendorData := "#cloud-config\n" + encode(t, object{"bootcmd": [][]string{{
		"sh", "-c", `printf %s "$0" | install -D -m 0644 /dev/stdin /etc/systemd/system/pgkeel-fetch.service.d/moto.conf`, dropIn,
	}}})
	login := d.Login()
	login.PrivateKey = d.account.secrets(t)["operator"].SecretString
	c.Connections = cluster.NewConnections(func() cluster.Login { return login })

	for node, instance := range d.account.instances(t) {
		c.nodes = append(c.nodes, node)
		_, err := c.host("", "create-disk", node, "4")
		require.NoError(t, err)
		uuid := make([]byte, 16)
		_, _ = rand.Read(uuid) // never fails
		_, err = c.host(encode(t, object{
			"address": instance.PrivateIPAddress, "mac": fmt.Sprintf("02:00:00:00:01:%02x", len(c.nodes)), "uuid": fmt.Sprintf("%x", uuid),
			"image":     object{"path": image, "sha256": string(checksum[:64])},
			"ssh":       object{"user": login.User, "private_key": login.PrivateKey, "known_hosts": login.KnownHosts},
			"user_data": d.account.userData(t, instance), "vendor_data": vendorData,
			"meta_data": encode(t, object{"instance-id": instance.InstanceID}),
			"network_config": encode(t, object{"version": 2, "ethernets": object{"host0": object{
				"addresses": []string{instance.PrivateIPAddress + "/22"}, "nameservers": object{"addresses": []string{hostAddress}},
			}}}),
		}), "create-machine", node)
		require.NoError(t, err)
	}
}

func (c *containers) Inject(t *testing.T, fault cluster.Fault, node string) {
	t.Helper()
	_, err := c.host("", string(fault), node)
	require.NoError(t, err)
	c.Note(fault, node)
	c.RequireInForce(t, fault, node)
}

func (c *containers) Logs() string {
	var logs strings.Builder
	for _, node := range c.nodes {
		journal, err := c.host("", "logs", node, "--unit", "pgkeel*", "--unit", "cloud-*", "--lines", "60")
		fmt.Fprintf(&logs, "\nJournal of %s (error: %v):\n%s", node, err, journal)
	}
	return logs.String()
}

// Traces is not asked: deployment.destroy looks in the account.
func (c *containers) Traces(t *testing.T) map[string][]string {
	t.Fatal("the containers are not Terraform's to destroy")
	return nil
}

func (c *containers) host(stdin string, args ...string) (string, error) {
	// Not the test's context, which has ended by the time of a cleanup.
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	script := exec.CommandContext(ctx, "bash", append([]string{filepath.Join(repository, "modules/local/scripts/host"), c.name, "test"}, args...)...)
	var stderr strings.Builder
	script.Stdin, script.Stderr, script.WaitDelay = strings.NewReader(stdin), &stderr, time.Second
	output, err := script.Output()
	if err != nil {
		err = fmt.Errorf("host %s: %w: %s", args[0], err, stderr.String())
	}
	return string(output), err
}

func encode(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}
