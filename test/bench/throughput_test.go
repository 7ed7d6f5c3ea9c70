package bench

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"pgkeel/test/bench/report"
)

func measureThroughput(t *testing.T, fresh *report.Results) {
	section := &report.Throughput{Pgbench: "--client=16 --jobs=2 --time=6", Factor: 10}
	pgkeel := blueprint{setup: report.Default}.start(t)
	peer := blueprint{setup: report.PatroniDefault, pooled: true}.start(t)
	for _, s := range []subject{pgkeel, peer} {
		fill(t, s.machines, s.uri, section.Factor)
		s.machines.SQL(t, s.WaitHealthy(t).Primary, "CHECKPOINT")
		// The first change to a page after a checkpoint costs more than the later ones.
		s.rate(t, section.Pgbench)
	}
	direct := pgkeel
	direct.uri = pgkeel.machines.NodeURI(t, pgkeel.WaitHealthy(t).Primary)

	subjects := map[report.Path]subject{report.ReadWrite: pgkeel, report.PatroniStack: peer, report.Direct: direct}
	fresh.Throughput = section
	for run := range soloRuns() {
		for turn := range report.Paths {
			path := report.Paths[(run+turn)%len(report.Paths)]
			rate := subjects[path].rate(t, section.Pgbench)
			rate.Path = path
			t.Logf("%+v", rate)
			section.Samples = append(section.Samples, rate)
		}
	}
}

// rate runs pgbench, and fails unless a standby is synchronous before and after.
func (s subject) rate(t *testing.T, options string) report.Rate {
	t.Helper()
	before := s.WaitHealthy(t)
	output, err := s.machines.Pgbench(s.uri, options+" --log --log-prefix=/tmp/latencies")
	require.NoError(t, err, output)
	require.Equal(t, before.Epoch, s.WaitHealthy(t).Epoch, "the primary changed under pgbench")

	var milliseconds report.Series
	for field := range strings.FieldsSeq(s.machines.Run(t, "witness", "cut -d ' ' -f 3 /tmp/latencies.* && sudo rm /tmp/latencies.*")) {
		milliseconds = append(milliseconds, number(t, field)/1000)
	}
	require.Len(t, milliseconds, int(figure(t, `actually processed: (\d+)`, output)))
	return report.Rate{TPS: rounded(figure(t, tpsPattern, output)), P99: rounded(milliseconds.Percentile(99))}
}
