package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgkeel/test/bench/report"
	"pgkeel/test/cluster"
)

func measureCopies(t *testing.T, s subject, fresh *report.Samples) {
	defer func(before time.Duration) { cluster.Patience = before }(cluster.Patience)
	cluster.Patience = 15 * time.Minute

	c := s.machines
	source := c.StartOutsider(t, 17, "wal_level = logical")
	source.SQL(t, "postgres", "CREATE ROLE app LOGIN REPLICATION PASSWORD 'app'")
	source.SQL(t, "postgres", "CREATE DATABASE app OWNER app")
	uri := source.URI("app", "app", "app")
	from := cluster.Vars{"host": source.Host, "port": source.Port, "user": "app", "password": "app", "databases": []string{"app"}, "sslmode": "disable"}
	c.Apply(t, cluster.Vars{"import_from": from})
	c.AwaitImports(t, "following")

	for _, size := range []struct{ rows, rounds int }{{75_000, runsOver(4)}, {750_000, runsOver(7)}} {
		var tables strings.Builder
		for i := range 8 {
			fmt.Fprintf(&tables, `DROP TABLE IF EXISTS t%[1]d;
				CREATE TABLE t%[1]d AS SELECT n AS id, hashint4(n) AS account, md5(n::text) || md5(n || 'more') AS note, now() AS at FROM generate_series(1, %[2]d) n;
				ALTER TABLE t%[1]d ADD PRIMARY KEY (id); CREATE INDEX ON t%[1]d (account);`, i, size.rows)
		}
		source.SQL(t, "app", "SET ROLE app; "+tables.String())
		source.SQL(t, "app", "VACUUM FREEZE")
		megabytes := int(number(t, source.SQL(t, "app", "SELECT pg_database_size('app') / 1e6")))
		// This one is not timed: the import has met the new tables under their old names.
		s.importAgain(t)

		for range size.rounds {
			round := report.Copy{DatabaseMB: megabytes, RestoreSeconds: s.restore(t, uri), ImportSeconds: s.importAgain(t)}
			t.Logf("%+v", round)
			fresh.Copies = append(fresh.Copies, round)
		}
		cluster.AwaitSameRows(t, uri, c.URI(t, "app", "direct"))
	}
}

func (s subject) importAgain(t *testing.T) (seconds float64) {
	t.Helper()
	s.settle(t)
	s.machines.Run(t, "witness", "sudo pgkeel import --restart app")
	began := time.Now()
	s.machines.WaitFor(t, "the copy has begun", func(now cluster.Status) bool { return len(now.Imports) > 0 && now.Imports[0].State != "following" })
	s.machines.AwaitImports(t, "following")
	return rounded(time.Since(began).Seconds())
}

func (s subject) restore(t *testing.T, uri string) (seconds float64) {
	t.Helper()
	s.settle(t)
	primary := s.WaitHealthy(t).Primary
	s.machines.SQL(t, primary, "CREATE DATABASE restored")
	defer s.machines.SQL(t, primary, "DROP DATABASE restored WITH (FORCE)")
	output := s.machines.RunWithInput(t, primary, "sudo -iu postgres bash -e -o pipefail 2>&1", `TIMEFORMAT='took %R'; time {
		pg_dump --format=custom --compress=0 --exclude-schema=pgkeel_import --no-publications '`+uri+`' | pg_restore --dbname restored
		vacuumdb --quiet --analyze-only restored
	}`)
	return figure(t, `took (\S+)`, output)
}
