package bench

import (
	_ "embed" // for the workloads
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"pgkeel/test/bench/report"
)

//go:embed checksums.sql
var workloads string

// protections are what initdb and the server are told. Each gets a server of its own, with no standby.
var protections = map[report.Protection]struct{ initdb, settings string }{
	report.Unprotected: {},
	report.HintsLogged: {settings: "-c wal_log_hints=on"},
	report.Checksummed: {initdb: "--data-checksums"},
}

// Each run has its own seed for pgbench. With one seed, later runs would find their rows gathered in a few pages.
const plainServer = `PATH=/usr/lib/pgkeel/postgresql/bin:$PATH
export PGDATA=/var/tmp/plain-%s PGPORT=5433 SEED=%d
if [ ! -d $PGDATA ]; then initdb --no-sync %s >/dev/null; fresh=true; fi
pg_ctl start --silent --log=$PGDATA/log -o "-c listen_addresses= -c shared_buffers=32MB -c max_wal_size=4GB -c autovacuum=off -c synchronous_commit=off %s"
trap 'pg_ctl stop --silent' EXIT
psql -XAtq -v ON_ERROR_STOP=1 -v fresh=${fresh-false} <<'SQL'
%s
SQL`

func measureChecksums(t *testing.T, s subject, fresh *report.Samples) {
	// Only the witness stays, as a host with the image's PostgreSQL.
	s.onEach(t, s.machines.Nodes(), "sudo systemctl stop pgkeel && sudo systemctl stop 'pgkeel-*'")
	t.Cleanup(func() { s.onEach(t, s.machines.Nodes(), "sudo systemctl start pgkeel"); s.WaitHealthy(t) })

	step := regexp.MustCompile(`(?m)^(.+)\|([\d.]+)\|(\d+)$`)
	order := slices.Clone(report.Protections)
	for run := range runsOver(1.25) {
		// Every other round goes backwards, so a drift of the machine favours neither side.
		slices.Reverse(order)
		for _, name := range order {
			// Only its WAL is shown, which hardly varies.
			if name == report.HintsLogged && run >= 2 {
				continue
			}
			protection := protections[name]
			output := s.machines.RunWithInput(t, "witness", "sudo -iu postgres bash -e", fmt.Sprintf(plainServer, name, run+1, protection.initdb, protection.settings, workloads))
			steps := step.FindAllStringSubmatch(output, -1)
			require.Len(t, steps, len(report.Workloads), output)
			for _, match := range steps {
				fresh.Checksums = append(fresh.Checksums, report.Cost{
					Workload: match[1], Protection: name, Seconds: rounded(number(t, match[2])), WALBytes: int64(number(t, match[3])),
				})
			}
		}
	}
}
