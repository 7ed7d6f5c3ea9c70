package bench

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"pgkeel/test/bench/report"
	"pgkeel/test/cluster"
)

func measureDumps(t *testing.T, s subject, fresh *report.Samples) {
	section := report.Dumps{Tables: 10, Rows: 200_000, Cores: runtime.NumCPU()}
	s.settle(t)
	status := s.WaitHealthy(t)
	for range runsOver(2) {
		section.Empty = append(section.Empty, s.dump(t, status, 1))
	}

	var tables strings.Builder
	for i := range section.Tables {
		fmt.Fprintf(&tables, "CREATE TABLE t%d AS SELECT n, md5(n::text), now() FROM generate_series(1, %d) n;\n", i, section.Rows)
	}
	section.DatabaseMB = rounded(number(t, s.machines.SQL(t, status.Primary,
		"\\connect app\nSET synchronous_commit = remote_apply;\n"+tables.String()+"VACUUM FREEZE; SELECT pg_database_size('app') / 1e6")))
	s.settle(t)

	for run := range runsOver(2) {
		for turn := range report.DumpJobs {
			section.Runs = append(section.Runs, s.dump(t, status, report.DumpJobs[(run+turn)%len(report.DumpJobs)]))
			fresh.Dumps = section
		}
	}
}

func (s subject) dump(t *testing.T, status cluster.Status, jobs int) report.Dump {
	t.Helper()
	const to = "/var/lib/pgkeel/timed"
	command := fmt.Sprintf("pgkeel dump --jobs %d --to %s", jobs, to)
	if jobs == report.OneFile {
		command = "pg_dump --format=custom --file=" + to + " app"
	}
	var output string
	spent := s.spentOn(t, status.Primary, func() {
		output = s.machines.RunWithInput(t, status.Sync[0], "sudo -iu postgres bash -e 2>&1", "TIMEFORMAT='took %R user %U system %S'; time "+command)
	})
	s.machines.Run(t, status.Sync[0], "sudo rm -r "+to)

	// The session's own cgroup would count the login too, which is not timed.
	client := figure(t, `user (\S+)`, output) + figure(t, `system (\S+)`, output)
	dump := report.Dump{
		Jobs: jobs, Seconds: figure(t, `took (\S+)`, output), ClientCPU: rounded(client), ServerCPU: rounded(spent[report.Standby]),
		OtherCPU: rounded(spent.total() - spent[report.Client] - spent[report.Standby]),
	}
	assert.Positive(t, dump.ServerCPU, "the standby's server had no part in the dump")
	t.Logf("%+v", dump)
	return dump
}
