package e2e

import (
	"testing"

	"pgkeel/test/cluster"
)

// TestFromOutside meets a release as a platform team's monitoring, clients and auditors would.
func TestFromOutside(t *testing.T) {
	vars := awkwardInputs(newSSHKey(t))
	vars["topology"], vars["backup"] = "two-replica", cluster.Vars{"passphrase": passphrase}
	c := lab{cluster.Prepare(t, cluster.Options{Source: sourceInArchive(t), Vars: vars})}
	c.Apply(t, cluster.Vars{"monitoring": cluster.Vars{"allowed_cidrs": []any{c.Var("network_cidr")}}})

	t.Run("health is told", c.healthIsTold)
	t.Run("Prometheus scrapes, and fires an alert", c.prometheusScrapesAndFires)
	t.Run("real clients recover from a failover", c.realClientsRecover)
	t.Run("every port refuses a stranger", c.everyPortRefusesAStranger)
	t.Run("a role stays in its database", c.aRoleStaysInItsDatabase)
	t.Run("services have no privilege to spare", c.servicesHaveNoPrivilegeToSpare)
	t.Run("logs hold no secret", c.logsHoldNoSecret)
	t.Run("every port refuses another network", c.everyPortRefusesAnotherNetwork)
}
