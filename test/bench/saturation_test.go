package bench

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"pgkeel/test/bench/report"
	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

func measureSaturation(t *testing.T, s subject, fresh *report.Samples) {
	section := report.Saturation{Setup: s.setup, Pgbench: "--client=64 --jobs=2", Factor: 20, Events: map[string]int{}}
	c, uri := s.machines, s.uri
	s.fill(t, section.Factor)
	before := c.WaitHealthy(t)
	rows := ledger.Start(t, uri)
	began := time.Now()

	// A round ends within an SSH command's patience, and the next empties pgbench's history table.
	for left := *duration; left > 0; left = *duration - time.Since(began) {
		round := saturate(t, c, uri, section.Pgbench, min(left+time.Second, cluster.Patience*2/3))
		t.Logf("%+v", round)
		section.Rounds = append(section.Rounds, round)
		if round.Aborted {
			rows.AwaitWrites(t)
		}
	}

	section.Failovers = int(c.WaitHealthy(t).Epoch - before.Epoch)
	section.Lost = len(rows.Audit(t).Lost)
	section.LongestGap = rounded(rows.Report().LongestGap.Seconds())
	assert.Zero(t, section.Lost, "acknowledged rows are lost")
	fresh.Saturations = report.Saturations{section}

	event := regexp.MustCompile(`(?m)^event (\S+):`)
	for _, node := range c.Nodes() {
		journal := c.Run(t, node, fmt.Sprintf("sudo journalctl --quiet --unit pgkeel --output cat --since @%d", began.Unix()))
		t.Logf("the agent of %s said:\n%s", node, journal)
		for _, match := range event.FindAllStringSubmatch(journal, -1) {
			section.Events[match[1]]++
		}
	}
}

func saturate(t *testing.T, c *cluster.Cluster, uri, options string, length time.Duration) report.Round {
	t.Helper()
	began := time.Now()
	var output string
	var err error
	busy := cluster.BusyShare(t, func() { output, err = c.Pgbench(uri, fmt.Sprintf("%s --time=%d", options, int(length.Seconds()))) })
	round := report.Round{Seconds: rounded(time.Since(began).Seconds()), BusyPercent: rounded(100 * busy), Aborted: err != nil}
	if round.Aborted {
		t.Logf("pgbench gave up: %v\n%s", err, output)
	} else {
		round.TPS = rounded(figure(t, tpsPattern, output))
	}
	return round
}
