package postgres

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/model/spec"
)

func testConfig(self string, user map[string]string) spec.Config {
	return spec.Config{Self: self, Spec: spec.Spec{
		Failover: spec.Failover{Profile: "default"}, Settings: user, AllowedCIDRs: []string{"192.0.2.0/24"},
		Nodes: map[string]spec.Node{
			"pg1":     {ID: 1, Kind: "data", Address: "10.0.0.1", CPUs: 8, MemoryMB: 32768, DiskGB: 100},
			"pg2":     {ID: 2, Kind: "data", Address: "10.0.0.11", CPUs: 1, MemoryMB: 1024, DiskGB: 4},
			"witness": {ID: 100, Kind: "witness", Address: "10.0.0.20", CPUs: 1, MemoryMB: 512, DiskGB: 2},
		},
	}}
}

func TestMemoryFollowsTheNodeUnlessTheUserSetsIt(t *testing.T) {
	assert.Equal(t, "8192MB", settings(testConfig("pg1", nil), report.State{})["shared_buffers"])
	assert.Equal(t, "256MB", settings(testConfig("pg2", nil), report.State{})["shared_buffers"])

	user := map[string]string{"shared_buffers": "1GB", "restart_after_crash": "on", "shared_preload_libraries": "auto_explain, repmgr"}
	got := settings(testConfig("pg1", user), report.State{})
	assert.Equal(t, "1GB", got["shared_buffers"])
	assert.Equal(t, "off", got["restart_after_crash"])
	assert.Equal(t, "repmgr,pgkeel,auto_explain", got["shared_preload_libraries"])
	assert.Equal(t, "128MB", settings(testConfig("witness", user), report.State{})["shared_buffers"])
}

func TestAValueStaysOnItsLine(t *testing.T) {
	text := settings(testConfig("pg1", map[string]string{"my.note": "it's #1 \\\nfsync = off"}), report.State{}).String()
	assert.Contains(t, text, `my.note = 'it''s #1 \\\nfsync = off'`+"\n")
}

func TestRoleSettingsAreReadBackAsWritten(t *testing.T) {
	c := testConfig("pg1", nil)
	for _, required := range [][]string{nil, {report.Nobody}, {"pg2", "pg3"}} {
		assert.Equal(t, required, parseRequired(formatRequired(required)))
	}
	assert.Equal(t, "pg2", UpstreamOf(c, Conninfo(c, "pg2")))
	assert.Equal(t, "host=elsewhere", UpstreamOf(c, "host=elsewhere"))
	assert.NotContains(t, settings(c, report.State{}), "primary_conninfo")
}

func TestClientsGetInOnlyWhenAdmitted(t *testing.T) {
	c := testConfig("pg1", nil)
	assert.Contains(t, hba(c, report.State{Admit: true}), "hostssl all all 192.0.2.0/24 scram-sha-256\n")
	assert.NotContains(t, hba(c, report.State{}), "all all")
}

func TestATrialOfSettingsArchivesNothing(t *testing.T) {
	c := testConfig("pg1", map[string]string{"archive_timeout": "1s"})
	c.Backup.Enabled = true
	assert.Contains(t, settings(c, report.State{})["archive_command"], "pgbackrest-push")
	assert.Equal(t, "true", trialSettings("/trial", c, c)["archive_command"])
}
