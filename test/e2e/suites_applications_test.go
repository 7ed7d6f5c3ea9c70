package e2e

import (
	"os"
	"testing"

	"pgkeel/test/cluster"
)

func applicationRoles() cluster.Vars {
	return cluster.Vars{
		"app":  cluster.Vars{"createdb": true},
		"cdc":  cluster.Vars{"replication": true, "member_of": []string{"app"}},
		"boss": cluster.Vars{"admin": true},
	}
}

// TestWhatApplicationsExpect has pools of one session, so that every client meets what the last one has left.
func TestWhatApplicationsExpect(t *testing.T) {
	c := lab{cluster.Start(t, cluster.Options{Vars: patient(cluster.Vars{
		"topology": "two-replica", "roles": cluster.Vars{"app": cluster.Vars{"createrole": true}}, "pooling": cluster.Vars{"pool_size": 1},
	})})}
	t.Run("nobody makes themselves an admin", c.nobodyMakesThemselvesAnAdmin)
	c.Apply(t, cluster.Vars{"roles": applicationRoles()})
	t.Run("direct is the primary itself", c.directIsThePrimaryItself)
	t.Run("direct leaves connections to the poolers", c.directLeavesConnections)
	t.Run("settings follow their client", c.settingsFollowTheirClient)
	t.Run("settings hold in any order", c.settingsHoldInAnyOrder)
	t.Run("what cannot follow is refused", c.whatCannotFollowIsRefused)
	t.Run("nothing is stale after a migration", c.nothingIsStaleAfterAMigration)
	t.Run("an unlogged table is emptied, as the manual says", c.anUnloggedTableIsEmptied)
	t.Run("roles create and drop their databases", c.rolesCreateAndDropDatabases)
	t.Run("a dump lacks the forwarding tables", c.aDumpLacksTheForwardingTables)
	t.Run("an admin administers, and stays off the host", c.anAdminStaysOffTheHost)
	t.Run("a password is rotated with two logins", c.aPasswordIsRotatedWithTwoLogins)
	t.Run("locales and pasted settings", c.localesAndPastedSettings)
	t.Run("a failed apply says what to change", c.aFailedApplySaysWhatToChange)
}

func TestChangeCapture(t *testing.T) {
	c := lab{cluster.Start(t, cluster.Options{Vars: cluster.Vars{"roles": applicationRoles()}})}
	t.Run("a consumer blocks no switchover", c.aConsumerBlocksNoSwitchover)
	t.Run("an idle slot outlives every change of role", c.anIdleSlotOutlivesChangesOfRole)
	t.Run("a consumer waits for the standby", c.aConsumerWaitsForTheStandby)
	t.Run("a busy server's slot is copied", c.aBusyServersSlotIsCopied)
	t.Run("a lost slot is told of", c.aLostSlotIsToldOf)
	t.Run("a subscription waits for a silent publisher", c.aSubscriptionWaitsForItsPublisher)
	t.Run("direct follows a frozen primary's successor", c.directFollowsAFailover)
	t.Run("direct leaves no login hanging on a dead primary", c.directLeavesNoLoginHanging)
	t.Run("read_only takes no write on the primary", c.readOnlyTakesNoWrite)
}

func TestExtensions(t *testing.T) {
	image := cluster.WithExtensions(t, "pgvector, PostGIS, pg_cron, pgaudit, wal2json").Image()
	c := lab{cluster.Start(t, cluster.Options{Vars: patient(cluster.Vars{"roles": applicationRoles()})})}
	c.extensionsGoInWithOneRoll(t, image)
}

func TestDriversAndTools(t *testing.T) {
	cluster.InstallDrivers(t)
	c := lab{cluster.Start(t, cluster.Options{Vars: cluster.Vars{"topology": "two-replica", "roles": applicationRoles()}})}
	t.Run("every driver works on every endpoint, and goes on", c.everyDriverGoesOn)
	t.Run("Django migrates, and runs its tests", c.djangoMigratesAndTests)
	t.Run("node-pg-migrate migrates", c.nodePgMigrateMigrates)
	t.Run("pg_dump and pg_restore disturb nobody", c.dumpAndRestoreDisturbNobody)
}

func TestAsyncpgsOwnTests(t *testing.T) {
	cluster.InstallDrivers(t)
	compareWithPlainServer(t, asyncpgTests())
}

func TestPsycopgsOwnTests(t *testing.T) {
	source := os.Getenv("PSYCOPG_SOURCE")
	if source == "" {
		t.Skip("no package has psycopg's tests: set PSYCOPG_SOURCE to a checkout of the version in test/drivers/requirements.txt")
	}
	cluster.InstallDrivers(t)
	compareWithPlainServer(t, psycopgTests(source))
}
