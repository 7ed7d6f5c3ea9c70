package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/scenario"
)

func (c lab) runsPostgreSQL(t *testing.T, version string) {
	t.Helper()
	for _, node := range c.Nodes() {
		require.Equal(t, version, c.SQL(t, node, "SHOW server_version"), node)
	}
}

func TestTheMainJobOnPostgreSQL18(t *testing.T) {
	image := cluster.WithPostgreSQL18(t).Image()
	c := lab{cluster.Prepare(t, cluster.Options{Vars: cluster.Vars{"image": image, "topology": "two-replica", "data_checksums": false}})}
	c.Apply(t, cluster.Vars{"monitoring": cluster.Vars{"allowed_cidrs": []any{c.Var("network_cidr")}}})
	c.runsPostgreSQL(t, cluster.Newer18)

	t.Run("checksums follow the input, and not initdb's default", func(t *testing.T) {
		c.everywhere(t, "data_checksums", "off")
		assert.NotContains(t, c.Run(t, c.WaitHealthy(t).Primary, "sudo journalctl --unit pgkeel-postgresql"), "shutdown request")
		c.Apply(t, cluster.Vars{"data_checksums": true})
		c.everywhere(t, "data_checksums", "on")
	})
	t.Run("a failover, and a rejoin", func(t *testing.T) { scenario.LosePrimary(t, c.Cluster, func(string) {}) })
	t.Run("both poolers follow a failover", c.bothPoolersFollowAFailover)
	t.Run("a switchover gives no error", c.aSwitchoverGivesNoError)
	t.Run("a backup is restored", c.aBackupIsRestored)
	t.Run("Prometheus scrapes, and fires an alert", c.prometheusScrapesAndFires)
}

// The library reaches into PostgreSQL's insides, so that it compiles shows little.
func TestTheLibraryOnPostgreSQL18(t *testing.T) {
	c := lab{cluster.Start(t, cluster.Options{Vars: patient(cluster.Vars{
		"image": cluster.WithPostgreSQL18(t).Image(), "topology": "two-replica", "roles": applicationRoles(), "pooling": cluster.Vars{"pool_size": 1},
	})})}
	c.runsPostgreSQL(t, cluster.Newer18)
	t.Run("direct leaves connections to the poolers", c.directLeavesConnections)
	t.Run("settings follow their client", c.settingsFollowTheirClient)
	t.Run("settings hold in any order", c.settingsHoldInAnyOrder)
	t.Run("what cannot follow is refused", c.whatCannotFollowIsRefused)
	t.Run("nothing is stale after a migration", c.nothingIsStaleAfterAMigration)
	t.Run("roles create and drop their databases", c.rolesCreateAndDropDatabases)
	t.Run("an admin administers, and stays off the host", c.anAdminStaysOffTheHost)
}

func TestCommitsAndSlotsOnPostgreSQL18(t *testing.T) {
	c := lab{cluster.Start(t, cluster.Options{Vars: patient(cluster.Vars{
		"image": cluster.WithPostgreSQL18(t).Image(), "roles": applicationRoles(), "durability": "strict",
		"postgresql_settings": cluster.Vars{"max_prepared_transactions": 10, "log_min_messages": "error"},
	})})}
	c.runsPostgreSQL(t, cluster.Newer18)
	t.Run("nothing ends the wait", c.nothingEndsTheWait)
	t.Run("a fast shutdown ends the wait", c.aFastShutdownEndsTheWait)
	t.Run("a cancelled commit is not lost in a failover", c.aCancelledCommitIsNotLostInAFailover)
	t.Run("a subscription loses nothing", c.aSubscriptionLosesNothing)
	c.Apply(t, cluster.Vars{"durability": nil})
	t.Run("an idle slot outlives every change of role", c.anIdleSlotOutlivesChangesOfRole)
	t.Run("a busy server's slot is copied", c.aBusyServersSlotIsCopied)
}

// The agent reads pages and WAL itself.
func TestDamageOnPostgreSQL18(t *testing.T) {
	c := lab{cluster.Start(t, cluster.Options{Vars: cluster.Vars{"image": cluster.WithPostgreSQL18(t).Image()}})}
	c.runsPostgreSQL(t, cluster.Newer18)
	c.awaitJob(t, "backup")
	t.Run("verify raises no false alarm", c.verifyRaisesNoFalseAlarm)
	t.Run("a dump outlasts replay, and restores", c.aDumpOutlastsReplayAndRestores)
	t.Run("damage is repaired", c.damageIsRepaired)
	t.Run("the standby loses the tail of its WAL", c.theStandbyLosesWAL(lostTail))
	t.Run("a deposed primary with damaged WAL rejoins", c.aDeposedPrimaryWithDamagedWALRejoins)
	t.Run("a forced primary leaves the standby its copy", c.aForcedPrimaryLeavesTheStandbyItsCopy)
}
