package e2e

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

const (
	moverPassword = `m0ve: it's "a" \secret`
	// oddDatabase is imported beside app.
	oddDatabase = `Odd 'db' \=`
)

// move is an import from a plain PostgreSQL, by a user who is no superuser there.
type move struct {
	lab
	source *cluster.Outsider
	// old and next are the application's URIs on the two sides.
	old, next string
}

// TestAnImportFromPostgreSQL10 has the oldest version with logical replication for its source.
func TestAnImportFromPostgreSQL10(t *testing.T) {
	c := lab{cluster.Start(t, cluster.Options{Vars: cluster.Vars{
		"databases": cluster.Vars{"app": cluster.Vars{"owner": "app"}, oddDatabase: cluster.Vars{"owner": "app"}},
	}})}
	m := move{lab: c, source: c.StartOutsider(t, 10), next: c.URI(t, "app", "read_write")}
	m.old = m.source.URI("app", "app", "app")
	m.fillSource(t)

	t.Run("bad input changes nothing", m.badInputChangesNothing)
	rows := ledger.Start(t, m.old)
	require.True(t, t.Run("the copy survives the loss of either side", m.theCopySurvives))
	rows.AlsoOnBothSides(t, map[string]string{"source": m.old, "cluster": m.next})
	require.True(t, t.Run("the check names what would go wrong", m.theCheckNamesHindrances))
	t.Run("nothing is confirmed that no standby has", m.onlyReplicatedChangesAreConfirmed)
	t.Run("a source that keeps WAL is announced", m.keptWALIsAnnounced)
	require.True(t, t.Run("an open transaction calls the cutover off", m.anOpenTransactionCallsItOff))
	require.True(t, t.Run("an interrupted cutover goes on after a failover", m.anInterruptedCutoverGoesOn))
	rows.AwaitWritesOn(t, "cluster")
	require.True(t, t.Run("changes flow back through faults", m.changesFlowBack))

	step(t, "back, forth and back again")
	for _, turn := range [][3]string{{"--back", "source", m.old}, {"", "cluster", m.next}, {"--back", "source", m.old}} {
		m.AwaitCleanCheck(t, turn[0])
		m.cutover(t, turn[0])
		rows.AwaitWritesOn(t, turn[1])
		changeShop(t, turn[2])
	}
	refusesWrites(t, m.next)
	rows.RequireIntact(t)
	assert.Equal(t, []string{"source", "cluster", "source", "cluster", "source"}, rows.Turns())
	cluster.AwaitSameRows(t, m.old, m.next)

	t.Run("a lost slot is told, and the copy can start over", m.aLostSlotIsCopiedAgain)
	t.Run("nothing shows the password", m.nothingShowsThePassword)
	t.Run("removing import_from cleans the source", m.removalCleansTheSource)
}

func (m move) fillSource(t *testing.T) {
	m.source.SQL(t, "postgres", `CREATE ROLE app LOGIN PASSWORD 'app'; CREATE ROLE postgres; CREATE ROLE reporter LOGIN;
		CREATE ROLE mover LOGIN PASSWORD '`+strings.ReplaceAll(moverPassword, "'", "''")+`'`)
	m.source.SQL(t, "postgres", "CREATE DATABASE app OWNER app")
	m.source.SQL(t, "postgres", `CREATE DATABASE "`+oddDatabase+`" OWNER app`)
	dial(t, m.old).do(fileInTree(t, "test/e2e/testdata/shop.sql"))
	m.source.SQL(t, "app", `CREATE EXTENSION citext; GRANT SELECT ON orders TO reporter;
		CREATE TABLE bulk (id int PRIMARY KEY, filler text); ALTER TABLE bulk OWNER TO app;
		INSERT INTO bulk SELECT n, md5(n::text) FROM generate_series(1, 1000000) n;
		CREATE TABLE masters (name citext PRIMARY KEY); ALTER TABLE masters OWNER TO postgres; GRANT ALL ON masters TO app`)
	dial(t, m.source.URI("app", "app", oddDatabase)).do("CREATE TABLE odd (id serial PRIMARY KEY); INSERT INTO odd DEFAULT VALUES")
}

func (m move) importFrom(changes cluster.Vars) cluster.Vars {
	from := cluster.Vars{
		"host": m.source.Host, "port": m.source.Port, "user": "mover", "password": moverPassword,
		"databases": []string{"app", oddDatabase}, "sslmode": "Disable", "wal_alert_mb": 32,
	}
	maps.Copy(from, changes)
	return cluster.Vars{"import_from": from}
}

func (m move) traces(t *testing.T) string {
	return m.source.SQL(t, "app", `SELECT slot_name FROM pg_replication_slots UNION ALL SELECT pubname FROM pg_publication
		UNION ALL SELECT nspname FROM pg_namespace WHERE nspname ~ 'pgkeel' UNION ALL SELECT tgname FROM pg_trigger WHERE tgname ~ 'pgkeel'`)
}

func (m move) badInputChangesNothing(t *testing.T) {
	refusedWith := func(changes cluster.Vars, causes ...string) {
		require.Error(t, m.TryApply(t, m.importFrom(changes)))
		for _, cause := range causes {
			assert.Contains(t, strings.Join(strings.Fields(m.ApplyOutput), " "), cause)
		}
		assert.Empty(t, m.traces(t))
	}
	refusedWith(cluster.Vars{"port": 1}, "no login at the source", "connection refused")

	dial(t, m.next).do("CREATE TABLE leftover ()")
	refusedWith(nil, "wal_level = logical", "already has tables on this cluster: public.leftover", "mover must have REPLICATION", "own the source's tables")
	dial(t, m.next).do("DROP TABLE leftover")

	m.Apply(t, cluster.Vars{"import_from": nil})
	m.source.SQL(t, "postgres", "ALTER ROLE mover REPLICATION; GRANT app, postgres TO mover")
	m.source.Crash(t)
	m.source.Configure(t, "wal_level = logical")
	m.source.Start(t)
}

func (m move) theCopySurvives(t *testing.T) {
	// A row whose commit is yet to come keeps any slot from being made, and so holds the copy at its start.
	early := dial(t, m.old)
	early.do("BEGIN; INSERT INTO twins VALUES ('early', 0)")
	m.Apply(t, m.importFrom(nil))
	m.WaitFor(t, "the tables are made", func(s cluster.Status) bool { return len(s.Imports) == 2 && s.Imports[1].State == "copying" })
	dial(t, m.next).isRefused("INSERT INTO twins VALUES ('early', 0)", closedSide)
	dial(t, m.next).isRefused("CREATE TABLE early ()", closedSide)
	assert.Contains(t, m.refused(t, "witness", "sudo pgkeel cutover --force", ""), "The copy is not finished")

	step(t, "the primary loses power while bulk is being copied")
	primary := m.WaitHealthy(t).Primary
	const copying = "SELECT count(*) FROM pg_stat_progress_copy WHERE relid = 'bulk'::regclass AND tuples_processed > 0"
	early.do("COMMIT")
	m.awaitAnswer(t, primary, copying, "1")
	powerOn := m.powerOff(t, primary)
	primary = m.awaitSuccessor(t, primary).Primary

	step(t, "the source crashes during the second try")
	m.awaitAnswer(t, primary, copying, "1")
	m.source.Crash(t)
	assert.Equal(t, "0", m.SQL(t, primary, "\\connect app\nSELECT count(*) FROM bulk"), "the copy had ended before the faults")
	m.source.Start(t)
	powerOn()

	changeShop(t, m.old)
	status := m.AwaitImports(t, "following")
	assert.Equal(t, status.Imports[1].Tables, status.Imports[1].TablesCopied)
	assert.NotNil(t, status.Imports[1].LagSeconds)
	changeShop(t, m.old)
	refusesWrites(t, m.next)
	here := dial(t, m.next)
	assert.Equal(t, "1000000", here.do("SELECT count(*) FROM bulk"))
	assert.Equal(t, "app", here.do("SELECT tableowner FROM pg_tables WHERE tablename = 'masters'"))
	assert.NotEqual(t, "0", here.do("SELECT count(*) FROM moods"))
	m.WaitHealthy(t)
}

func (m move) theCheckNamesHindrances(t *testing.T) {
	app := dial(t, m.old)
	app.do("CREATE UNLOGGED TABLE cache (id int); SELECT lo_create(4242); CREATE INDEX late ON twins (size); ALTER TABLE twins REPLICA IDENTITY DEFAULT")
	m.source.SQL(t, "app", "ALTER DATABASE app SET work_mem = '5MB'")
	cluster.Eventually(t, "the table that has lost its identity takes updates again", func() error {
		_, err := app.try("UPDATE twins SET size = size + 10")
		return err
	})
	before := m.traces(t)
	said := m.refused(t, "witness", "sudo pgkeel cutover --check", "")
	for _, words := range []string{
		"REPLICA IDENTITY FULL on the source: public.twins", "unlogged tables stay behind on the source: public.cache", "Large objects",
		"index late on public.twins (only on the source)", "declare them in roles: reporter", "work_mem=5MB", "no way back",
	} {
		assert.Contains(t, said, words)
	}
	assert.NotContains(t, said, "collation")
	assert.Contains(t, m.refused(t, "witness", "sudo pgkeel cutover", ""), "In the way of a cutover")
	assert.Equal(t, before, m.traces(t))

	step(t, "each is mended as the check says; the updates of twins, and a TRUNCATE, come with a new copy of the table")
	app.do("DROP TABLE cache; SELECT lo_unlink(4242); TRUNCATE early_events")
	m.copyAgainUnderStrain(t)
	m.source.SQL(t, "app", "ALTER DATABASE app RESET work_mem; ALTER ROLE mover SET session_replication_role = replica")
	m.SQL(t, m.WaitHealthy(t).Primary, "\\connect app\nCREATE INDEX late ON twins (size)")
	m.Apply(t, cluster.Vars{"roles": cluster.Vars{"app": cluster.Vars{}, "reporter": cluster.Vars{"databases": []string{"app"}}}})
	m.AwaitCleanCheck(t, "")
	app.do("INSERT INTO twins VALUES ('after', 1)")
	const both = "SELECT count(*) || ' ' || sum(size) || ' ' || (SELECT count(*) FROM early_events) FROM twins"
	m.awaitAnswer(t, m.WaitHealthy(t).Primary, both, app.do(both))
	m.Run(t, "pg1", "pg_dump --file /dev/null '"+m.old+"'")
}

// copyAgainUnderStrain gives twins its identity back while the subscription has inserts of it yet to apply, and a transaction
// has written to it. The first would be there twice, and the second would keep later changes from being sent.
func (m move) copyAgainUnderStrain(t *testing.T) {
	app, writer, primary := dial(t, m.old), dial(t, m.old), m.WaitHealthy(t).Primary
	m.AwaitImports(t, "following")
	brake := dial(t, m.URI(t, "app", "direct"))
	brake.do("BEGIN; LOCK secrets IN SHARE MODE")
	app.do("UPDATE secrets SET id = id + 1")
	app.do("INSERT INTO twins SELECT 'backlog', n FROM generate_series(1, 10) n")
	m.awaitAnswer(t, primary, "SELECT count(*) FROM pg_locks WHERE relation = 'secrets'::regclass AND NOT granted", "1")

	writer.do("BEGIN; ALTER TABLE twins REPLICA IDENTITY FULL; COMMIT; BEGIN; INSERT INTO twins VALUES ('across', 1)")
	cluster.Eventually(t, "twins is published with its updates", func() error {
		_, err := app.try("SELECT 1 / count(*) FROM pg_publication_tables WHERE (pubname, tablename) = ('pgkeel_import', 'twins')")
		return err
	})
	writer.do("COMMIT")
	brake.do("ROLLBACK")
}

// The ledger's rows are what a failover would lose.
func (m move) onlyReplicatedChangesAreConfirmed(t *testing.T) {
	m.Apply(t, cluster.Vars{"durability": "strict"})
	before := m.WaitHealthy(t)
	release := m.holdCommits(t, before)
	m.awaitAnswer(t, before.Primary, "SELECT count(*) "+waitingWorker+" AND backend_xid IS NULL AND datname = 'app'", "1")
	app := dial(t, m.old)
	app.do("INSERT INTO twins VALUES ('unconfirmed', 0)")
	const confirmed = "SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE database = 'app'"
	held := app.do(confirmed)
	time.Sleep(2 * time.Second)
	assert.Equal(t, held, app.do(confirmed))

	powerOn := m.powerOff(t, before.Primary)
	release()
	m.WaitFor(t, "the standby has taken over", func(s cluster.Status) bool { return s.Epoch > before.Epoch })
	powerOn()
	m.awaitAnswer(t, m.WaitHealthy(t).Primary, "SELECT count(*) FROM twins WHERE kind = 'unconfirmed'", "1")
	m.Apply(t, cluster.Vars{"durability": "sync"})
}

func (m move) keptWALIsAnnounced(t *testing.T) {
	app, primary := dial(t, m.old), m.WaitHealthy(t).Primary
	app.do("ALTER TABLE bulk ADD late int; UPDATE bulk SET late = 1 WHERE id <= 200000")
	m.WaitFor(t, "both alerts stand", func(s cluster.Status) bool { return alerts(s, "import_holds_wal") && alerts(s, "import_stalled") })
	said := m.refused(t, "witness", "sudo pgkeel cutover --check", "")
	assert.Contains(t, said, "column public.bulk.late (only on the source)")
	assert.Contains(t, said, "The lag is")

	m.SQL(t, primary, "\\connect app\nALTER TABLE bulk ADD late int")
	m.WaitFor(t, "the alerts have ended", func(s cluster.Status) bool { return !alerts(s, "import_holds_wal") && !alerts(s, "import_stalled") })
	m.AwaitCleanCheck(t, "")
}

func (m move) nothingShowsThePassword(t *testing.T) {
	const word = "m0ve"
	primary := m.WaitHealthy(t).Primary
	assert.NotContains(t, m.ApplyOutput, word)
	assert.NotContains(t, m.SQL(t, primary, "SELECT subconninfo FROM pg_subscription"), word)
	for _, node := range m.Nodes() {
		assert.NotContains(t, m.Run(t, node, "sudo cat /etc/pgkeel/spec.json; sudo journalctl --output cat; ps axww; pgkeel status --json || true"), word)
	}
}

func (m move) aLostSlotIsCopiedAgain(t *testing.T) {
	odd := dial(t, m.source.URI("mover", moverPassword, oddDatabase))
	cluster.Eventually(t, "the slot is dropped", func() error {
		_, err := odd.try(`SELECT pg_terminate_backend(active_pid), pg_sleep(0.1), pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = current_database()`)
		return err
	})
	odd.do("INSERT INTO odd DEFAULT VALUES")
	m.WaitFor(t, "the alert stands", func(s cluster.Status) bool { return alerts(s, "import_stalled") })
	assert.Contains(t, m.refused(t, "witness", "sudo pgkeel cutover --force", ""), "is lost")

	m.RunWithInput(t, "witness", `read -r name; sudo pgkeel import --restart "$name"`, oddDatabase+"\n")
	m.AwaitCleanCheck(t, "")
	assert.Equal(t, odd.do("SELECT count(*) FROM odd"), dial(t, m.URI(t, oddDatabase, "read_write")).do("SELECT count(*) FROM odd"))
}

func (m move) removalCleansTheSource(t *testing.T) {
	m.source.Crash(t)
	m.Apply(t, cluster.Vars{"import_from": nil})
	m.WaitFor(t, "the alert tells of the slot", func(s cluster.Status) bool { return alerts(s, "import_holds_wal") })
	m.switchOver(t)
	m.source.Start(t)
	for _, node := range m.dataNodes() {
		cluster.Eventually(t, node+" has forgotten the password", func() error {
			_, err := m.SSH(node, "! sudo grep --recursive --devices=skip --exclude-dir=data m0ve /var/lib/pgkeel /run/pgkeel", "")
			return err
		})
	}
	assert.Empty(t, m.traces(t))
	assert.Empty(t, m.SQL(t, m.WaitHealthy(t).Primary, "SELECT subname FROM pg_subscription UNION ALL SELECT slot_name FROM pg_replication_slots WHERE slot_type = 'logical'"))
	changeShop(t, m.old)
	refusesWrites(t, m.next)
}
