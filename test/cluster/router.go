package cluster

import (
	"fmt"
	"net/netip"
	"testing"
)

// Route joins the networks of two local clusters until the test ends, through a namespace that reaches nothing else.
func Route(t *testing.T, a, b *Cluster) {
	t.Helper()
	router := "pgkeel-" + a.name + "-router"
	asRoot(t, "ip", "netns", "add", router)
	t.Cleanup(func() { asRoot(t, "ip", "netns", "delete", router) })
	asRoot(t, "ip", "netns", "exec", router, "sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward")
	for leg, pair := range map[string][2]*Cluster{"a": {a, b}, "b": {b, a}} {
		c, other := pair[0], pair[1]
		gateway, bridge := c.inNetwork(254), "pgkeel-"+c.name
		asRoot(t, "ip", "-netns", router, "link", "add", "name", leg, "up", "type", "veth", "peer", "name", "router", "netns", bridge)
		asRoot(t, "ip", "-netns", router, "address", "add", netip.PrefixFrom(gateway, c.network().Bits()).String(), "dev", leg)
		asRoot(t, "ip", "-netns", bridge, "link", "set", "router", "master", "switch", "up")
		for _, node := range c.Nodes() {
			// The file is for the node's next boot.
			c.RunWithInput(t, node, "sudo bash -e", fmt.Sprintf(`ip route add %[1]s via %[2]s
				for network in /etc/systemd/network/*host0.network; do
					mkdir "$network.d"; printf '[Route]\nDestination=%[1]s\nGateway=%[2]s\n' >"$network.d/router.conf"
				done`, other.network(), gateway))
		}
	}
}
