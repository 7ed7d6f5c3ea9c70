package importing

import (
	"context"
	"fmt"
	"strings"
	"time"

	"pgkeel/agent/internal/host/pace"
	"pgkeel/agent/internal/model/alert"
	"pgkeel/agent/internal/model/report"
)

// stalledAfter outlasts a failover or restart of either side.
const stalledAfter = 30 * time.Second

// sighting is what one look at an import shows.
type sighting struct {
	report.Import
	// trouble is what no retry mends.
	trouble string
	// copyErrors counts the subscription's.
	copyErrors int
}

// watch sends the beacons, and tells the status how the import does.
func (j *job) watch(ctx context.Context) {
	topic := "import of " + j.database
	defer j.problems.Raise(topic)
	defer j.show(nil)

	var l *link
	seen := sighting{Import: report.Import{Database: j.database, State: report.ImportPreparing}}
	// The subscription has had errors from the first of these times to the second, with no long pause.
	var failingSince, lastError time.Time
	for range pace.Every(ctx, every) {
		now, err := j.look(ctx, &l)
		if err == nil {
			j.failures.Delete("watch")
			if now.copyErrors > seen.copyErrors {
				if time.Since(lastError) > stalledAfter/2 {
					failingSince = time.Now()
				}
				lastError = time.Now()
			}
			if seen = now; now.State == report.ImportCopying && now.trouble == "" && lastError.Sub(failingSince) > stalledAfter && time.Since(lastError) < stalledAfter/2 {
				seen.trouble = "The copy keeps failing: `journalctl -u pgkeel-postgresql` has the error."
			}
		} else if ctx.Err() == nil {
			j.fail("watch", err)
			seen.LagSeconds = nil
		}
		j.show(&seen.Import)
		j.problems.Raise(topic, j.alerts(seen)...)
	}
	if l != nil {
		l.close(ctx)
	}
}

func (j *job) show(progress *report.Import) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if progress == nil {
		delete(j.progress, j.database)
	} else {
		j.progress[j.database] = *progress
	}
}

// look keeps the link for the next time, unless it fails.
func (j *job) look(ctx context.Context, kept **link) (seen sighting, err error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	if *kept == nil {
		if *kept, err = connect(ctx, j.config, j.from, j.database); err != nil {
			return seen, err
		}
	}
	l := *kept
	if seen, err = l.look(ctx); err == nil && seen.LagSeconds != nil {
		writing := l.source
		if seen.State == report.ImportCutOver {
			writing = l.target
		}
		_, err = writing.sendBeacon(ctx)
	}
	if err != nil {
		l.close(ctx)
		*kept = nil
	}
	return seen, err
}

// look changes nothing.
func (l *link) look(ctx context.Context) (seen sighting, err error) {
	seen.Database, seen.State = l.database, report.ImportPreparing
	s, err := l.state(ctx)
	if err != nil || s.target == absent || s.stage == tables {
		return seen, err
	}
	slot, err := l.source.slotState(ctx)
	if err != nil {
		return seen, err
	}
	copySlots, err := l.target.copySlots(ctx)
	if err == nil {
		seen.RetainedBytes, err = l.source.retainedBytes(ctx, l.source.slot+"|"+copySlots)
	}
	if err != nil {
		return seen, err
	}
	err = l.target.QueryRow(ctx, `
		SELECT count(*), count(*) FILTER (WHERE srsubstate = 'r'),
			(SELECT coalesce(sum(sync_error_count + apply_error_count), 0)::bigint FROM pg_stat_subscription_stats WHERE subname = $1)
		FROM pg_subscription_rel WHERE srrelid <> 'pgkeel_import.source_beacon'::regclass AND srsubid = `+ownSubscription,
		l.subscription()).Scan(&seen.Tables, &seen.TablesCopied, &seen.copyErrors)
	if err != nil {
		return seen, err
	}
	if !slot.usable() && (s.stage != rows || seen.Tables > 0) && s.source != drained {
		seen.trouble = fmt.Sprintf("The source has lost the slot %s, and with it changes that this cluster needs. `pgkeel import --restart` copies the database again.", l.source.slot)
	}

	from, to := l.source, l.target
	switch {
	case s.stage == indexes:
		seen.State = report.ImportIndexing
		return seen, nil
	case s.stage == rows || seen.TablesCopied < seen.Tables:
		seen.State = report.ImportCopying
		const size = `SELECT pg_database_size(current_database())`
		if seen.Bytes, err = one[uint64](ctx, l.target, size); err == nil {
			seen.SourceBytes, err = one[uint64](ctx, l.source, size)
		}
		return seen, err
	case s.source == open:
		seen.State = report.ImportFollowing
	case s.target == open:
		seen.State, from, to = report.ImportCutOver, l.target, l.source
	default:
		seen.State = report.ImportCuttingOver
		return seen, nil
	}
	lag, err := from.lag(ctx, to)
	seen.LagSeconds = new(lag.Round(100 * time.Millisecond).Seconds())
	return seen, err
}

func (j *job) alerts(seen sighting) (alerts []alert.Alert) {
	var causes []string
	if seen.trouble != "" {
		causes = append(causes, seen.trouble)
	}
	if seen.LagSeconds != nil && *seen.LagSeconds > stalledAfter.Seconds() {
		causes = append(causes, fmt.Sprintf("It is %.0f s behind.", *seen.LagSeconds))
	}
	if seen.State != report.ImportCuttingOver {
		j.failures.Delete("cutover")
	} else {
		j.failures.LoadOrStore("cutover", failure{errCuttingOver, time.Now()})
	}
	for _, loop := range []string{"cutover", "watch", "steer", "send changes back"} {
		if last, found := j.failures.Load(loop); found && time.Since(last.(failure).since) > stalledAfter {
			causes = append(causes, "The cause: "+strings.Join(strings.Fields(last.(failure).err.Error()), " ")+".")
			break
		}
	}
	if len(causes) > 0 {
		alerts = append(alerts, alert.Alert{
			Name: alert.ImportStalled, Summary: fmt.Sprintf("The import of %q does not keep up. %s", j.database, strings.Join(causes, " ")),
			Action: "Run `sudo pgkeel cutover --check`, and read the primary's journal.",
		})
	}
	if seen.RetainedBytes > uint64(j.from.WALAlertMB)<<20 {
		alerts = append(alerts, alert.Alert{
			Name: alert.ImportHoldsWAL, Summary: fmt.Sprintf("The source keeps %s of WAL for the import of %q.", report.Size(seen.RetainedBytes), j.database),
			Action: "Watch the source's disk. If the import will not catch up in time, remove import_from, which frees it.",
		})
	}
	return alerts
}
