// Package clients raises the alerts about what clients do to a node, and suffer on it, while all its servers run.
package clients

import (
	"fmt"
	"time"

	"pgkeel/agent/internal/model/alert"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/service/pgbouncer"
	"pgkeel/agent/internal/service/postgres"
)

const (
	// LongWait is more than a burst makes a client wait.
	LongWait = 5 * time.Second
	// idleSlot outlasts a consumer's reconnect.
	idleSlot = 20 * time.Second
	// mostPools keeps a status readable when all pools of a pooler are stuck.
	mostPools = 5
)

// PoolerAlerts tells of a pgbouncer that makes clients wait, or turns them away.
func PoolerAlerts(c spec.Config, usage pgbouncer.Usage) (alerts []alert.Alert) {
	var clients int
	var largest pgbouncer.Pool
	for _, pool := range usage.Pools {
		if clients += pool.Clients; pool.Clients > largest.Clients {
			largest = pool
		}
		// With no busy server they wait for a failover or a login, which have alerts of their own.
		if pool.LongestWait < LongWait || pool.Busy == 0 || len(alerts) == mostPools {
			continue
		}
		remedy := "raise pooling.pool_size"
		if usage.PoolSize < c.Pooling.PoolSize {
			remedy = "raise max_connections, of which this is the pool's share"
		} else if pool.Servers < usage.PoolSize {
			remedy = "raise the limit that keeps the pool from growing; the pooler's journal names it"
		}
		alerts = append(alerts, alert.Alert{
			Name: alert.ClientsWaiting, Unhealthy: true,
			Summary: fmt.Sprintf("%d client(s) of role %q in database %q have waited up to %s in the %s pooler on %s: its %d connection(s) to %s are in transactions.",
				pool.Waiting, pool.Role, pool.Database, pool.LongestWait, usage.Endpoint, c.Self, pool.Busy, usage.Backend),
			Action: fmt.Sprintf("End the long or idle transactions in pg_stat_activity on %s, or %s.", usage.Backend, remedy),
		})
	}
	if clients >= c.Pooling.MaxClients {
		alerts = append(alerts, alert.Alert{
			Name: alert.ConnectionsExhausted, Unhealthy: true,
			Summary: fmt.Sprintf("The %s pooler on %s refuses new clients: it has %d, and role %q in database %q has %d of them.",
				usage.Endpoint, c.Self, clients, largest.Role, largest.Database, largest.Clients),
			Action: "Have that application close connections, or raise pooling.max_clients.",
		})
	}
	return alerts
}

// BalancerAlert tells of pgpool's queue. Its clients have not yet said who they are.
func BalancerAlert(c spec.Config, queued int) alert.Alert {
	remedy := "pooling.balanced_sessions"
	if c.BalancedSessions() < c.Pooling.BalancedSessions {
		remedy = "max_connections, of which this is pgpool's share"
	}
	return alert.Alert{
		Name: alert.ClientsWaiting, Unhealthy: true,
		Summary: fmt.Sprintf("%d client(s) wait to log in to the balanced endpoint on %s: its %d sessions are taken.", queued, c.Self, c.BalancedSessions()),
		Action:  "Have the applications close idle connections, or raise " + remedy + ".",
	}
}

// LoginAlert tells of a pooler that cannot check logins though its server is up.
func LoginAlert(node, endpoint string, err error) alert.Alert {
	return alert.Alert{
		Name: alert.LoginsFailing, Unhealthy: true,
		Summary: fmt.Sprintf("Clients cannot log in to the %s pooler on %s: %v.", endpoint, node, err),
		Action:  fmt.Sprintf("Fix that error; `journalctl -u pgkeel-pgbouncer@%s` there has the server's words.", endpoint),
	}
}

// ConnectionsAlert tells of a server that has only its reserved connections left.
func ConnectionsAlert(node string, full postgres.Connections) alert.Alert {
	return alert.Alert{
		Name: alert.ConnectionsExhausted, Unhealthy: true,
		Summary: fmt.Sprintf("PostgreSQL on %s refuses new clients: max_connections is %d, and role %q in database %q holds %d.",
			node, full.Max, full.Role, full.Database, full.Held),
		Action: "End sessions of that role, send it through a pooler, give it a connection_limit, or raise max_connections.",
	}
}

// DirectAlert tells of a server that takes no more clients without a pooler.
func DirectAlert(node string, limit int) alert.Alert {
	return alert.Alert{
		Name: alert.ConnectionsExhausted, Unhealthy: true,
		Summary: fmt.Sprintf("PostgreSQL on %s refuses new direct connections: it has all %d.", node, limit),
		Action:  "Send some of those clients through read_write, or raise max_connections.",
	}
}

// ExtensionAlerts tells of those that the node's image lacks.
func ExtensionAlerts(node string, missing []string) (alerts []alert.Alert) {
	for _, name := range missing {
		alerts = append(alerts, alert.Alert{
			Name: alert.ExtensionMissing, Unhealthy: true,
			Summary: fmt.Sprintf("The extension %q is not available on %s: correct its name, or build an image that has it and roll that out.", name, node),
			Action:  "The image's variable extensions, extra_packages or package_files adds it, and scripts/roll replaces the machines.",
		})
	}
	return alerts
}

// SlotAlerts tells of the slots that nobody reads from.
func SlotAlerts(slots []report.Slot) (alerts []alert.Alert) {
	for _, slot := range slots {
		where := fmt.Sprintf("The replication slot %q on %s", slot.Name, slot.Node)
		if slot.Database != "" {
			where += fmt.Sprintf(", in database %q,", slot.Database)
		}
		drop := fmt.Sprintf("run `SELECT pg_drop_replication_slot('%s')` on %s.", slot.Name, slot.Node)
		if slot.Lost {
			alerts = append(alerts, alert.Alert{
				Name: alert.SlotInactive, Summary: where + " is lost: what it needed has been removed.",
				Action: "Its consumer must start over. First " + drop,
			})
		} else if !slot.Active && time.Duration(slot.IdleSeconds)*time.Second >= idleSlot {
			alerts = append(alerts, alert.Alert{
				Name: alert.SlotInactive, Summary: fmt.Sprintf("%s is inactive, and holds %s of WAL.", where, report.Size(slot.RetainedBytes)),
				Action: "Start its consumer, or " + drop,
			})
		}
	}
	return alerts
}
