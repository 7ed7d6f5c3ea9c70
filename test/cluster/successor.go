package cluster

import (
	"fmt"
	"net/netip"
	"testing"
)

// StartSuccessor applies a second local cluster, which could import this one. The two admit each other's nodes, and the
// role app has one password on both. This one gains the admin mover.
func (c *Cluster) StartSuccessor(t *testing.T, tree Tree) *Cluster {
	t.Helper()
	next := Prepare(t, Options{})
	networks := []any{c.Var("network_cidr"), next.Var("network_cidr")}
	c.Apply(t, Vars{"allowed_cidrs": networks, "roles": Vars{"app": Vars{}, "mover": Vars{"admin": true}}})
	next.Apply(t, Vars{"image": tree.Image(), "allowed_cidrs": networks, "roles": Vars{"app": Vars{"password": c.outputs.RolePasswords.Value["app"]}}})
	route(t, c, next)
	return next
}

// AsSource returns the import_from that names this cluster, with that role's login.
func (c *Cluster) AsSource(t *testing.T, role string) Vars {
	t.Helper()
	return Vars{
		"host": c.EndpointHost(t), "user": role, "password": c.outputs.RolePasswords.Value[role],
		"databases": []string{"app"}, "ca_certificate": c.CACertificate(),
	}
}

// route joins two networks until the test ends, through a namespace that reaches nothing else.
func route(t *testing.T, a, b *Cluster) {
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
