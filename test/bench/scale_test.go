package bench

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"pgkeel/test/bench/report"
	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

const (
	smallFactor = 5
	// dirtyPages is nearly all of the small pgbench_accounts. Both sizes change as many, so they diverge alike.
	dirtyPages  = 8000
	rowsPerPage = 61
)

// dirty changes the nth row of each page. A scan of a large table would recycle a few buffers.
// A backup's is the only spread checkpoint that can be asked for, and it goes on when the caller gives up.
const dirty = `\connect app
SET enable_seqscan = off;
UPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid = ANY (ARRAY(SELECT generate_series(%d, %d * %d, %[3]d)));
SET statement_timeout = '100ms';
DO $$BEGIN PERFORM pg_backup_start('bench'); EXCEPTION WHEN query_canceled THEN END$$`

const buffers = `SELECT format('dirty %s checkpointer %s', buffers_dirty * current_setting('block_size')::bigint, wait_event)
FROM pg_buffercache_summary(), pg_stat_activity WHERE backend_type = 'checkpointer'`

func measureCrowd(t *testing.T, s subject, fresh *report.Samples) {
	for _, size := range []struct {
		name     report.Size
		patience time.Duration
		runs     int
	}{{report.Crowded, 10 * time.Second, *runs}, {report.Impatient, ledger.Deadline, runsOver(3)}} {
		t.Run(string(size.name), func(t *testing.T) {
			load, crowd := s.startCrowd(t, 1000, size.patience)
			s.repeat(t, size.runs, func(t *testing.T, worst bool) {
				sample := report.Rejoin{Size: size.name}
				s.powerOffAndRejoin(t, plan{worst: worst}, crowd, &sample)
				fresh.Rejoins = append(fresh.Rejoins, sample)
			})
			load.RequireIntact(t)
		})
	}
}

func measureData(t *testing.T, s subject, fresh *report.Samples) {
	s.machines.SQL(t, s.WaitHealthy(t).Primary, "CREATE EXTENSION pg_buffercache")
	for _, size := range []struct {
		name         report.Size
		factor, runs int
	}{{report.Small, smallFactor, runsOver(3)}, {report.Tenfold, 10 * smallFactor, *runs}} {
		t.Run(string(size.name), func(t *testing.T) {
			s.fill(t, size.factor)
			load, crowd := s.startCrowd(t, 4, ledger.Deadline)
			// A changed row leaves its full page, so each try takes the next one.
			changed := 0
			nextRow := func() int { changed++; return changed }
			s.repeat(t, size.runs, func(t *testing.T, worst bool) {
				sample := report.Rejoin{Size: size.name}
				s.powerOffAndRejoin(t, plan{worst: worst, beforeFault: func(status cluster.Status) { s.enterCheckpoint(t, status, nextRow, &sample) }}, crowd, &sample)
				fresh.Rejoins = append(fresh.Rejoins, sample)
			})
			load.RequireIntact(t)
		})
	}
}

// startCrowd has any number of clients write 200 rows a second between them.
func (s subject) startCrowd(t *testing.T, clients int, patience time.Duration) (*ledger.Ledger, *ledger.Crowd) {
	t.Helper()
	load := ledger.Start(t, s.uri)
	crowd := load.AddCrowd(t, clients, time.Duration(clients)*5*time.Millisecond, patience)
	crowd.AwaitEveryone(t)
	return load, crowd
}

// enterCheckpoint tries again if one of the agents' own checkpoints has cleaned the buffers.
func (s subject) enterCheckpoint(t *testing.T, status cluster.Status, nextRow func() int, sample *report.Rejoin) {
	t.Helper()
	const pageMB = 8192 / 1e6
	cluster.Eventually(t, "the primary has dirty buffers and is in a checkpoint", func() error {
		row := nextRow()
		require.LessOrEqual(t, row, rowsPerPage, "every row has left its page: use fewer runs")
		s.machines.SQL(t, status.Primary, fmt.Sprintf(dirty, row, dirtyPages, rowsPerPage))
		standby, primary := s.machines.SQL(t, status.Sync[0], buffers), s.machines.SQL(t, status.Primary, buffers)
		sample.DirtyMB, sample.StandbyDirtyMB = rounded(figure(t, `dirty (\d+)`, primary)/1e6), rounded(figure(t, `dirty (\d+)`, standby)/1e6)
		sample.Checkpointing = strings.HasSuffix(primary, "CheckpointWriteDelay")
		if !sample.Checkpointing || sample.DirtyMB < 0.9*dirtyPages*pageMB {
			return errors.New(primary)
		}
		return nil
	})
}

func (s subject) powerOffAndRejoin(t *testing.T, p plan, crowd *ledger.Crowd, sample *report.Rejoin) {
	t.Helper()
	sample.DatabaseMB = rounded(number(t, s.machines.SQL(t, s.WaitHealthy(t).Primary, "SELECT pg_database_size('app') / 1e6")))
	p.fault = report.PowerOff
	// A move of the address ends every connection, and the fault is to find all clients connected.
	p.afterPlacing = func(cluster.Status) {
		crowd.AwaitEveryone(t)
		crowd.TakeHardship()
	}
	// The clients' logins are over before the rejoin is timed.
	p.beforeRepair = func(cluster.Status) { crowd.AwaitEveryone(t) }
	trial := s.try(t, p)
	hardship := crowd.TakeHardship()
	sample.Outage, sample.RejoinSeconds = trial.Outage, rounded(trial.rejoin.Seconds())
	sample.CrowdSeconds, sample.CrowdErrors = rounded(hardship.LongestWait.Seconds()), hardship.Errors

	// A clone follows a rewind that did not do, so the last one counts.
	copied := regexp.MustCompile(`^(rewind|clone): done in (\S+)$`)
	for _, entry := range s.journal(t, trial.repaired, trial.before.Primary) {
		if match := copied.FindStringSubmatch(entry.sentence); match != nil {
			took, err := time.ParseDuration(match[2])
			require.NoError(t, err)
			sample.Method, sample.CopySeconds = match[1], rounded(took.Seconds())
		}
	}
	require.NotEmpty(t, sample.Method, "%s logged neither a rewind nor a clone", trial.before.Primary)
	t.Logf("%+v", *sample)
}
