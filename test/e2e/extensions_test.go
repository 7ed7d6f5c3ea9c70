package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"pgkeel/test/cluster"
)

func (c lab) extensionsGoInWithOneRoll(t *testing.T, image string) {
	c.createSlot(t, "early")
	c.inApp(t, "INSERT INTO changes VALUES ('before the roll')")
	c.Apply(t, cluster.Vars{
		"image":               image,
		"databases":           cluster.Vars{"app": cluster.Vars{"owner": "app", "extensions": []string{"vector", "pg_cron", "pgaudit", "pg_stat_statements"}}},
		"postgresql_settings": cluster.Vars{"pgaudit.log": "ddl"},
	})
	c.Roll(t)
	primary := c.WaitHealthy(t).Primary

	app, boss := dial(t, c.URI(t, "app", "read_write")), dial(t, c.URIAs(t, "boss", "app", "direct"))
	assert.Equal(t, "5", app.do("SELECT '[0,0]'::vector <-> '[3,4]'"))
	assert.Equal(t, "5", boss.do("CREATE EXTENSION postgis; SELECT st_distance(st_point(0, 0), st_point(3, 4))"))
	boss.do("INSERT INTO spatial_ref_sys (srid) VALUES (990000); SELECT pg_stat_statements_reset()")

	cdc := dial(t, c.URIAs(t, "cdc", "app", "direct"))
	assert.Contains(t, cdc.do("SELECT data FROM pg_logical_slot_get_changes('early', NULL, NULL)"), "before the roll", "a slot outlives a roll")
	cdc.do("SELECT pg_create_logical_replication_slot('json', 'wal2json')")
	app.do("CREATE TABLE ticks (id serial PRIMARY KEY); SELECT cron.schedule('1 second', 'INSERT INTO ticks DEFAULT VALUES')")
	c.awaitAnswer(t, primary, "SELECT count(*) > 0 FROM ticks", "t")
	app.do("SELECT cron.alter_job(cron.schedule_in_database('elsewhere', '@yearly', 'SELECT', 'postgres'), active => false)")
	boss.isRefused("UPDATE cron.job SET username = 'postgres'", "permission denied")
	boss.isRefused("SELECT cron.schedule_in_database('theirs', '@yearly', 'SELECT', 'app', 'postgres')", "must be superuser")
	assert.Contains(t, cdc.do("SELECT data FROM pg_logical_slot_get_changes('json', NULL, NULL)"), `"table":"ticks"`)
	assert.Contains(t, c.Run(t, primary, "sudo journalctl --unit pgkeel-postgresql --grep AUDIT"), "CREATE TABLE ticks")
	c.RequireEmptyPlan(t)
}
