package metrics

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/client_golang/prometheus"

	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/alert"
	"pgkeel/agent/internal/model/job"
	"pgkeel/agent/internal/model/spec"
	"pgkeel/agent/internal/observe/status"
)

// samples are those of one scrape.
type samples struct{ out chan<- prometheus.Metric }

func (s samples) add(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
	s.out <- prometheus.MustNewConstMetric(prometheus.NewDesc("pgkeel_"+name, help, nil, labels), kind, value)
}

func (s samples) gauge(name, help string, value float64, labels prometheus.Labels) {
	s.add(prometheus.GaugeValue, name, help, value, labels)
}

func (s samples) flag(name, help string, set bool, labels prometheus.Labels) {
	s.gauge(name, help, map[bool]float64{true: 1}[set], labels)
}

func (s samples) of(ctx context.Context, c spec.Config, r status.Report) {
	s.flag("healthy", "Whether the status lists no problem.", r.Healthy, nil)
	s.flag("writable", "Whether the primary can acknowledge commits.", r.Writable, nil)
	s.flag("waiting", "Whether the cluster is stuck, or some work keeps failing.", len(r.Obstacles) > 0, nil)
	s.flag("paused", "Whether automatic failover is held.", r.Paused, nil)
	s.flag("primary_in_witness_zone", "Whether one zone has the primary and the witness.", c.InWitnessZone(r.Primary), nil)
	s.gauge("epoch", "Grows with each promotion.", float64(r.Epoch), nil)
	s.gauge("sync_standbys", "Members of the sync set.", float64(len(r.Sync)), nil)
	s.flag("following", "Whether this is a standby cluster that has had no cutover.", r.Following != nil, nil)
	if r.Following != nil && r.Following.LagSeconds != nil {
		s.gauge("source_lag_seconds", "Age of the newest commit that a standby cluster has from its source.", *r.Following.LagSeconds, nil)
	}
	s.members(r)
	s.alerts(r)
	for _, slot := range r.Slots {
		labels := prometheus.Labels{"member": slot.Node, "slot": slot.Name}
		s.flag("slot_active", "Whether a user's replication slot has a consumer.", slot.Active, labels)
		s.gauge("slot_retained_bytes", "WAL that the slot holds.", float64(slot.RetainedBytes), labels)
	}
	for _, progress := range r.Imports {
		labels := prometheus.Labels{"database": progress.Database}
		s.gauge("import_source_retained_bytes", "WAL that the source keeps for an import.", float64(progress.RetainedBytes), labels)
		if progress.LagSeconds != nil {
			s.gauge("import_lag_seconds", "How far the side that takes no writes is behind.", *progress.LagSeconds, labels)
		}
	}
	s.backups(c, r)
	s.own(ctx, c)
}

func (s samples) members(r status.Report) {
	for _, node := range r.Nodes {
		working := slices.Contains([]string{status.Serving, status.Streaming, status.Replaying, status.Ready}, node.State)
		s.flag("member_up", "Whether a node does the work of its role.", working, prometheus.Labels{"member": node.Name, "role": node.Role})
		if node.LagBytes != nil {
			s.gauge("member_lag_bytes", "WAL that a standby has yet to replay.", float64(*node.LagBytes), prometheus.Labels{"member": node.Name})
		}
	}
}

func (s samples) alerts(r status.Report) {
	for _, name := range alert.Names() {
		stands := slices.ContainsFunc(r.Alerts, func(raised alert.Alert) bool { return raised.Name == name })
		s.flag("alert", "Whether an alert of the status stands.", stands, prometheus.Labels{"name": string(name)})
	}
}

func (s samples) backups(c spec.Config, r status.Report) {
	for _, name := range job.Names {
		last, expected := r.Jobs[name]
		if name == job.Backup {
			expected = c.Backup.Enabled
		}
		if expected {
			labels := prometheus.Labels{"task": string(name)}
			s.gauge("task_success_timestamp_seconds", "When a job last ended well; 0 for never.", float64(max(last.Succeeded.Unix(), 0)), labels)
			s.gauge("task_duration_seconds", "How long its last run took.", last.Seconds, labels)
		}
	}
}

// own are the figures that no other node has.
func (s samples) own(ctx context.Context, c spec.Config) {
	for _, certificate := range c.Chain() {
		labels := prometheus.Labels{"subject": certificate.Subject.CommonName}
		s.gauge("certificate_start_timestamp_seconds", "When a certificate of this node's chain began.", float64(certificate.NotBefore.Unix()), labels)
		s.gauge("certificate_end_timestamp_seconds", "When it ends.", float64(certificate.NotAfter.Unix()), labels)
	}

	ctx, cancel := context.WithTimeout(ctx, c.Timing().Request())
	defer cancel()
	var failures float64
	err := session.Local(c, session.Database).Once(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT coalesce(sum(checksum_failures), 0) FROM pg_stat_database`).Scan(&failures)
	})
	if err == nil { // member_up tells of a server that does not answer
		s.add(prometheus.CounterValue, "checksum_failures_total", "Damaged pages that this node's queries have met.", failures, nil)
	}
}
