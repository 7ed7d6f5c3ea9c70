package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
)

const (
	awkwardDatabase = "Café-Orders"
	awkwardOwner    = "Zoë O'Neil-Admin"
	awkwardPassword = `it's "a" $HOME ${x}: #1 \n\ 100% ü/@+`
	readerRole      = "Read-Only"
	readerPassword  = ` pass;word\ `
)

func awkwardInputs(key sshKey) cluster.Vars {
	return cluster.Vars{
		"databases": cluster.Vars{
			"app":           cluster.Vars{"owner": "app"},
			awkwardDatabase: cluster.Vars{"owner": awkwardOwner, "extensions": []string{"pg_trgm", "uuid-ossp"}},
		},
		"roles": cluster.Vars{
			"app":        cluster.Vars{},
			awkwardOwner: cluster.Vars{"password": awkwardPassword},
			readerRole: cluster.Vars{
				"password":  readerPassword,
				"member_of": []string{"pg_read_all_data"},
				"databases": []string{awkwardDatabase},
			},
		},
		"postgresql_settings": cluster.Vars{
			"Work_Mem":         "12MB",
			"random_page_cost": 1.5,
			"jit":              false,
			"search_path":      `"$user", public, "it's #1"`,
		},
		"ssh_authorized_keys": []string{key.public},
	}
}

func (c lab) awkwardInputsWork(t *testing.T, key sshKey) {
	uri := c.URI(t, awkwardDatabase, "read_write")

	step(t, "the owner's URI leads to the owner's database, with pgx and with psql")
	const whoAndWhere = "SELECT current_user || ' in ' || current_database()"
	assert.Equal(t, awkwardOwner+" in "+awkwardDatabase, query(t, uri, whoAndWhere))
	psql := exec.CommandContext(t.Context(), "psql", "-XAtwc", whoAndWhere, uri)
	psql.Env = append(os.Environ(), "PGCLIENTENCODING=UTF8")
	output, err := psql.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Equal(t, awkwardOwner+" in "+awkwardDatabase+"\n", string(output))

	step(t, "the passwords work as they were given")
	config, err := pgx.ParseConfig(uri)
	require.NoError(t, err)
	assert.Equal(t, awkwardPassword, config.Password)
	config.User, config.Password = readerRole, readerPassword
	member, err := tryQuery(t, config, "SELECT pg_has_role('pg_read_all_data', 'member')::text")
	require.NoError(t, err)
	assert.Equal(t, "true", member)

	step(t, "a role stays out of a database that it was not given")
	config.Database = "app"
	_, err = tryQuery(t, config, whoAndWhere)
	requireRefusal(t, err)

	step(t, "the extensions exist")
	assert.Equal(t, "pg_trgm uuid-ossp",
		query(t, uri, "SELECT string_agg(extname, ' ' ORDER BY extname) FROM pg_extension WHERE extname <> 'plpgsql'"))

	step(t, "the settings are in force, and data checksums are on")
	for setting, want := range map[string]string{
		"work_mem":         "12MB",
		"random_page_cost": "1.5",
		"jit":              "off",
		"search_path":      `"$user", public, "it's #1"`,
		"data_checksums":   "on",
	} {
		assert.Equal(t, want, query(t, uri, "SHOW "+setting), setting)
	}

	step(t, "an SSH key with a comment and a final newline logs in")
	knownHosts := filepath.Join(t.TempDir(), "known_hosts")
	require.NoError(t, os.WriteFile(knownHosts, []byte(c.Run(t, "pg1", "cat /etc/ssh/ssh_known_hosts")+"\n"), 0o600))
	output, err = exec.CommandContext(t.Context(), "ssh", "-F", "none", "-i", key.privateFile,
		"-o", "IdentitiesOnly=yes", "-o", "BatchMode=yes", "-o", "UserKnownHostsFile="+knownHosts,
		"admin@"+c.Address("pg2"), "sudo hostname").CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Equal(t, "pg2\n", string(output))
}

type sshKey struct{ privateFile, public string }

func newSSHKey(t *testing.T) sshKey {
	t.Helper()
	file := filepath.Join(t.TempDir(), "key")
	output, err := exec.CommandContext(t.Context(), "ssh-keygen", "-t", "ed25519", "-N", "", "-C", "on call: #2 'laptop'", "-f", file).CombinedOutput()
	require.NoError(t, err, "%s", output)
	public, err := os.ReadFile(file + ".pub")
	require.NoError(t, err)
	return sshKey{privateFile: file, public: string(public)}
}
