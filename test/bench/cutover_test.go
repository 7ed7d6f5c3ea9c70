package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"pgkeel/test/bench/report"
	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

func measureCutovers(t *testing.T, s subject, fresh *report.Samples) {
	// A client that gave up would hide how long it was held.
	defer func(before time.Duration) { ledger.Deadline = before }(ledger.Deadline)
	ledger.Deadline = 30 * time.Second

	old := s.machines
	next := old.StartSuccessor(t, cluster.WithPostgreSQL18(t))
	major := func(c *cluster.Cluster) int {
		return int(number(t, c.SQL(t, "pg1", "SHOW server_version_num"))) / 10000
	}
	from, to, flags := major(old), major(next), [2]string{"", "--back"}
	s.fill(t, 5)
	old.SQL(t, s.WaitHealthy(t).Primary, "\\connect app\nALTER TABLE pgbench_history REPLICA IDENTITY FULL")
	rows := ledger.Start(t, s.uri)
	next.Apply(t, cluster.Vars{"import_from": old.AsSource(t, "mover")})

	for run := range 2 * *runs {
		next.AwaitCleanCheck(t, flags[run%2])
		const before, length = 3 * time.Second, 8
		loaded := make(chan string, 1)
		go func() {
			output, _ := old.Pgbench(s.uri, fmt.Sprint("--no-vacuum --protocol=prepared --client=4 --time=", length)) // the output tells
			loaded <- output
		}()
		time.Sleep(before)
		failedBefore := rows.Report().Unacknowledged()
		rows.ForgetGap()
		said := next.Run(t, "witness", "sudo pgkeel cutover "+flags[run%2])
		require.Empty(t, loaded, "the cutover has waited for pgbench to end: %s", said)
		rows.AwaitWrites(t)
		seen := rows.Report()

		output := <-loaded
		sample := report.Cutover{
			From: from, To: to, Seconds: rounded(seen.LongestGap.Seconds()), TPS: rounded(figure(t, tpsPattern, output)),
			Errors: seen.Unacknowledged() - failedBefore + strings.Count(output, " aborted ") + int(figure(t, `failed transactions: (\d+)`, output)),
		}
		t.Logf("%+v %s", sample, said)
		fresh.Cutovers, from, to = append(fresh.Cutovers, sample), to, from
	}
	rows.RequireIntact(t)
	cluster.AwaitSameRows(t, old.URI(t, "app", "direct"), next.URI(t, "app", "direct"))
}
