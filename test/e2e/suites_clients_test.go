package e2e

import (
	"fmt"
	"testing"

	"pgkeel/test/cluster"
)

// TestWhatClientsMeet has clients fail, or get in the way, while every server runs.
func TestWhatClientsMeet(t *testing.T) {
	databases := cluster.Vars{"app": cluster.Vars{"owner": "app"}}
	for i := range tenants {
		databases[fmt.Sprint("tenant", i)] = cluster.Vars{"owner": "app"}
	}
	c := lab{cluster.Start(t, cluster.Options{Vars: patient(cluster.Vars{
		"topology": "two-replica", "databases": databases, "roles": cluster.Vars{"app": cluster.Vars{}},
	})})}
	t.Run("the pools share the connections", c.thePoolsShareTheConnections)
	t.Run("clients that wait are told of", c.clientsThatWaitAreToldOf)
	t.Run("a full server is told of, and lets the cluster in", c.aFullServerLetsTheClusterIn)
	t.Run("logins that fail are told of", c.loginsThatFailAreToldOf)
	t.Run("a switchover names what is in its way, and can end it", c.aSwitchoverEndsWhatIsInItsWay)
	t.Run("stopped and frozen daemons are revived", c.daemonsAreRevived)
}

// TestSeveralPoolerProcesses declares the cores for two.
func TestSeveralPoolerProcesses(t *testing.T) {
	c := lab{cluster.Start(t, cluster.Options{Vars: cluster.Vars{"machine": cluster.Vars{"cpus": 8}}})}
	c.Apply(t, cluster.Vars{"monitoring": cluster.Vars{"allowed_cidrs": []any{c.Var("network_cidr")}}})
	t.Run("both take clients", c.bothProcessesTakeClients)
	t.Run("a cancel finds its process", c.aCancelFindsItsProcess)
	t.Run("both hold their clients in a switchover", c.bothProcessesHoldTheirClients)
	t.Run("only open transactions fail", c.onlyOpenTransactionsFailInAFailover)
	t.Run("an address that moves leaves no locks", c.anAddressThatMovesLeavesNoLocks)
	t.Run("the second is revived", c.theSecondProcessIsRevived)
}

// TestWhatUsersSet begins with a cluster that is born with awkward settings.
func TestWhatUsersSet(t *testing.T) {
	c := lab{cluster.Start(t, cluster.Options{Vars: patient(cluster.Vars{
		"topology": "two-replica", "postgresql_settings": awkwardSettings(),
		"roles": cluster.Vars{"app": cluster.Vars{}, "guest": cluster.Vars{"password": "g", "databases": []string{"app"}}},
	})})}
	t.Run("an inactive slot is told of", c.anInactiveSlotIsToldOf)
	t.Run("settings that leave no room for a slot are refused", c.settingsThatCannotStartAreRefused)
	t.Run("standbys serve under a serializable default", c.standbysServeUnderASerializableDefault)
	t.Run("a failing provisioning delays no eviction", c.aFailingProvisioningDelaysNoEviction)
	t.Run("no setting reaches the cluster's own sessions", c.noSettingReachesOwnSessions)
}
