package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

const mariaDBPassword = `the "depot's" password`

const startMariaDB = `set -e
sudo -u postgres mkdir /var/tmp/depot
sudo -u postgres mariadb-install-db --no-defaults --datadir=/var/tmp/depot/data --skip-test-db
sudo -u postgres tee /var/tmp/depot/start.sql <<'SQL'
CREATE DATABASE depot;
CREATE TABLE depot.stock (id int PRIMARY KEY, product text);
INSERT INTO depot.stock VALUES (1, 'keel');
GRANT ALL ON depot.* TO shop IDENTIFIED BY 'the "depot''s" password';
SQL
sudo systemd-run --unit=depot --uid=postgres /usr/sbin/mariadbd --no-defaults --datadir=/var/tmp/depot/data \
  --socket=/var/tmp/depot/socket --skip-name-resolve --port=3307 --init-file=/var/tmp/depot/start.sql
timeout 60 sh -c 'until ss -Htln sport = 3307 | grep -q .; do sleep 0.1; done'`

// Debian's mysql_fdw stands for a wrapper that the user has packaged: the build is given only its file.
func TestAWrapperFromAPackageFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "my wrapper.deb")
	require.NoError(t, os.Rename(cluster.DebianPackage(t, "postgresql-17-mysql-fdw"), file))
	tree := cluster.InFolder("wrapper")
	variables := []string{"PACKAGE_FILES=" + file, "EXTRA_PACKAGES=mariadb-server-core mariadb-client-core"}
	_, err := tree.Build(t, variables...)
	require.NoError(t, err)

	t.Run("a file that does not fit is refused", func(t *testing.T) { unfitPackagesAreRefused(t, tree, file, variables) })
	c := lab{cluster.Start(t, cluster.Options{})}
	c.aWrapperComesWithARoll(t, tree.Image())
}

// Each has the name of the file that the image was built from, so only its content can start a build.
func unfitPackagesAreRefused(t *testing.T, tree cluster.Tree, file string, variables []string) {
	before := tree.Software(t)
	for complaint, spoil := range map[string]string{
		"cannot read the file":                             `rm "$0"`,
		"is not a Debian package":                          `echo '<html>' >"$0"`,
		"is for arm64, and the image for amd64":            `sed -i 's/^Architecture:.*/Architecture: arm64/' package/DEBIAN/control && dpkg-deb --build package "$0"`,
		"is for PostgreSQL 16, and postgresql_major is 17": `for dir in package/usr/*/postgresql; do mv $dir/17 $dir/16; done && dpkg-deb --build package "$0"`,
	} {
		sound, err := os.ReadFile(file)
		require.NoError(t, err)
		command := exec.CommandContext(t.Context(), "sh", "-ec", `dpkg-deb --raw-extract "$0" package; `+spoil, file)
		command.Dir = t.TempDir()
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)

		_, err = tree.Build(t, variables...)
		assert.ErrorContains(t, err, complaint)
		require.NoError(t, os.WriteFile(file, sound, 0o600))
	}
	assert.Equal(t, before, tree.Software(t), "a failed build has changed the image")
}

func (c lab) aWrapperComesWithARoll(t *testing.T, image string) {
	login := cluster.Vars{"username": "shop", "password": mariaDBPassword}
	depot := cluster.Vars{
		"database": "app", "wrapper": "mysql_fdw",
		"options": cluster.Vars{"host": c.Address("witness"), "port": "3307"},
		"users":   cluster.Vars{"app": cluster.Vars{"options": login}},
		"tables": cluster.Vars{"goods": cluster.Vars{
			"columns": []cluster.Vars{{"name": "id", "type": "int"}, {"name": "product", "type": "text"}},
			"options": cluster.Vars{"dbname": "depot", "table_name": "stock"},
		}},
	}
	servers := cluster.Vars{"depot": depot}
	const goods = "SELECT string_agg(product, ', ' ORDER BY id) FROM goods"

	step(t, "without the wrapper in the image, the apply fails and says so")
	require.Error(t, c.TryApply(t, cluster.Vars{"foreign_servers": servers, "wait_timeout_seconds": 30}))
	assert.Contains(t, strings.Join(strings.Fields(c.ApplyOutput), " "), `The extension "mysql_fdw" is not available`)

	c.Apply(t, cluster.Vars{"image": image, "wait_timeout_seconds": nil})
	c.Roll(t)
	c.Run(t, "witness", startMariaDB)

	c.underWrites(t, func(before cluster.Status, rows *ledger.Ledger) {
		step(t, "the role reads and writes MariaDB's table, before and after a failover")
		require.NoError(t, c.asApp(t, "INSERT INTO goods VALUES (2, 'mast')"))
		assert.Equal(t, "keel, mast", query(t, c.URI(t, "app", "read_write"), goods))
		powerOn := c.powerOff(t, before.Primary)
		c.awaitSuccessor(t, before.Primary)
		rows.AwaitWrites(t)
		require.NoError(t, c.asApp(t, "INSERT INTO goods VALUES (3, 'rope')"))
		powerOn()
		c.awaitReaders(t, "read_only", before.Primary)
		assert.Equal(t, "keel, mast, rope", query(t, c.URI(t, "app", "read_only"), goods))
	})

	step(t, "an option that the wrapper does not know fails the apply, and changes nothing")
	login["pasword"] = mariaDBPassword
	require.Error(t, c.TryApply(t, cluster.Vars{"foreign_servers": servers, "wait_timeout_seconds": 30}))
	assert.Contains(t, c.ApplyOutput, `"pasword"`)
	assert.NotContains(t, c.ApplyOutput, "depot's")
	assert.Equal(t, "keel, mast, rope", query(t, c.URI(t, "app", "direct"), goods))
	delete(login, "pasword")

	step(t, "a wrapper whose extension has another name, and a server that loses its logins")
	c.Run(t, "witness", otherStores)
	servers["billing"] = cluster.Vars{
		"database": "app", "wrapper": "dblink_fdw", "extension": "dblink",
		"options": cluster.Vars{"host": c.Address("witness"), "port": "5433", "dbname": "postgres"},
		"users":   cluster.Vars{"app": cluster.Vars{"user": "shop", "password": "the shop's password", "options": cluster.Vars{"sslpassword": "of a key"}}},
	}
	delete(depot, "users")
	c.Apply(t, cluster.Vars{"foreign_servers": servers, "wait_timeout_seconds": nil})
	assert.Equal(t, "shop", query(t, c.URI(t, "app", "read_write"), "SELECT name FROM dblink('billing', 'SELECT user') AS (name text)"))
	assert.Equal(t, `{"password=the shop's password","sslpassword=of a key",user=shop}`, c.inApp(t, "SELECT umoptions FROM pg_user_mappings"))
	assert.Equal(t, "t|f", c.inApp(t, "SELECT has_table_privilege('app', 'goods', 'SELECT'), has_table_privilege('app', 'goods', 'INSERT')"))

	step(t, "a mapping's options are in neither the spec nor a log")
	for _, node := range c.dataNodes() {
		assert.Contains(t, c.Run(t, node, "sudo cat /etc/pgkeel/secrets.json"), "shop's password")
		assert.NotRegexp(t, "(depot|shop)'+s", c.Run(t, node, "sudo journalctl --output cat; sudo cat /etc/pgkeel/spec.json; sudo pgkeel status --json"))
	}
	c.RequireEmptyPlan(t)
}
