// Package keepalived moves the endpoint's address to a node whose poolers reach the primary.
package keepalived

import (
	"fmt"
	"net"
	"os"
	"strings"

	"pgkeel/agent/internal/host/conf"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/host/systemd"
	"pgkeel/agent/internal/model/spec"
)

// Daemon is keepalived. It runs as root, so its unit renders the configuration, from root's files.
const Daemon systemd.Unit = "pgkeel-keepalived.service"

const healthFile = paths.Run + "/routes-well"

// Claim is a node's to the address. keepalived adds a hundred times its value to the priority.
type Claim string

const (
	// Healthy outranks Unhealthy, which still takes an address that no other node is heard to hold.
	Healthy   Claim = "1\n"
	Unhealthy Claim = "0\n"
	// Withdrawn never holds it: a sum below -253 is a fault.
	Withdrawn Claim = "-3\n"
)

// SetClaim takes effect at once.
func SetClaim(claim Claim) error {
	_, err := conf.Files{healthFile: string(claim)}.Write()
	return err
}

// WasHealthy reports whether the last claim since the boot was a raised one.
func WasHealthy() bool {
	content, _ := os.ReadFile(healthFile) // no file is no claim
	return Claim(content) == Healthy
}

// Holds reports whether this node has the floating address.
func Holds(c spec.Config) bool {
	_, err := deviceWith(c.Endpoint.Host)
	return c.Endpoint.Floating && err == nil
}

// Config returns keepalived.conf. All healthy nodes have the same priority, so one that returns
// does not take the address back, which would cost the clients another reconnect.
func Config(c spec.Config) (string, error) {
	device, err := deviceWith(c.Node().Address)
	if err != nil {
		return "", err
	}
	var peers []string
	for _, name := range c.CoreNodes() {
		if name != c.Self {
			peers = append(peers, "    "+c.Nodes[name].Address)
		}
	}
	hangUp := fmt.Sprintf(`"/usr/bin/ss --kill --tcp --numeric src %s" root root`, c.Endpoint.Host)
	return conf.Header + fmt.Sprintf(`global_defs {
  vrrp_version 3
  vrrp_check_unicast_src
  vrrp_higher_prio_send_advert true
  vrrp_garp_master_refresh 10
  vrrp_garp_master_refresh_repeat 1
  max_auto_priority -1
  enable_script_security
  script_user nobody nogroup
}

# Nobody repoints the poolers of a node whose agent is stopped. A restart is too short to count.
vrrp_script agent_runs {
  script "/usr/bin/test -d /run/pgkeel-agent"
  interval 1
  fall 3
  weight -100
}

track_file routes_well {
  file %[1]s
}

vrrp_instance endpoint {
  state BACKUP
  interface %[2]s
  virtual_router_id 54
  priority 50
  advert_int %.2[3]f
  unicast_src_ip %[4]s
  unicast_peer {
%[5]s
  }
  virtual_ipaddress {
    %[6]s/32
  }
  # Connections cannot follow the address. Left here, they would keep their locks and their places for a minute.
  notify_backup %[7]s
  notify_fault %[7]s
  notify_stop %[7]s
  track_script {
    agent_runs
  }
  track_file {
    routes_well weight 100
  }
}
`, healthFile, device, c.Timing().Advertisement.Seconds(), c.Node().Address, strings.Join(peers, "\n"), c.Endpoint.Host, hangUp), nil
}

func deviceWith(address string) (string, error) {
	devices, err := net.Interfaces()
	if err != nil {
		return "", err
	}
	for _, device := range devices {
		addresses, err := device.Addrs()
		if err != nil {
			return "", err
		}
		for _, assigned := range addresses {
			if strings.HasPrefix(assigned.String(), address+"/") {
				return device.Name, nil
			}
		}
	}
	return "", fmt.Errorf("no interface has this node's address, %s", address)
}
