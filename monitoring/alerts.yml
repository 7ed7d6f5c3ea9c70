# Every agent reports the cluster as it sees it, so most rules take one value for each cluster.
groups:
  - name: pgkeel
    rules:
      - alert: PgkeelNoPrimary
        expr: max by (cluster) (pgkeel_writable) == 0 unless max by (cluster) (pgkeel_following) == 1
        for: 15s
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.cluster }} takes no writes."
          runbook: docs/runbook.md#the-cluster-takes-no-writes

      - alert: PgkeelWaitingForAHuman
        expr: max by (cluster) (pgkeel_waiting) == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.cluster }} cannot recover without an operator."
          runbook: docs/runbook.md#the-cluster-waits-for-a-human

      - alert: PgkeelOneCopy
        expr: min by (cluster) (pgkeel_sync_standbys) == 0 unless max by (cluster) (pgkeel_following) == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.cluster }} has no synchronous standby, and so no failover."
          runbook: docs/runbook.md#there-is-only-one-copy

      - alert: PgkeelClientsWaiting
        expr: max by (cluster) (pgkeel_alert{name="clients_waiting"}) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.cluster }} has clients that wait for a connection."
          runbook: docs/runbook.md#clients-wait-in-a-pooler

      - alert: PgkeelConnectionsExhausted
        expr: max by (cluster) (pgkeel_alert{name="connections_exhausted"}) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.cluster }} refuses new clients."
          runbook: docs/runbook.md#connections-are-exhausted

      - alert: PgkeelLoginsFailing
        expr: max by (cluster) (pgkeel_alert{name="logins_failing"}) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.cluster }} has a pooler that cannot check logins."
          runbook: docs/runbook.md#logins-fail-in-a-pooler

      - alert: PgkeelDaemonDown
        expr: max by (cluster) (pgkeel_alert{name="daemon_down"}) == 1
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.cluster }} has had a daemon stopped or frozen."
          runbook: docs/runbook.md#a-daemon-was-stopped-or-frozen

      - alert: PgkeelSlotInactive
        expr: max by (cluster) (pgkeel_alert{name="slot_inactive"}) == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.cluster }} has a replication slot that nobody reads from."
          runbook: docs/runbook.md#a-replication-slot-is-inactive

      - alert: PgkeelSlotAtRisk
        expr: max by (cluster) (pgkeel_alert{name="slot_at_risk"}) == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.cluster }} has a replication slot that a failover would lose."
          runbook: docs/runbook.md#a-replication-slot-is-at-risk-or-lost

      - alert: PgkeelSlotLost
        expr: max by (cluster) (pgkeel_alert{name="slot_lost"}) == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.cluster }} has lost a replication slot."
          runbook: docs/runbook.md#a-replication-slot-is-at-risk-or-lost

      - alert: PgkeelExtensionMissing
        expr: max by (cluster) (pgkeel_alert{name="extension_missing"}) == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.cluster }} has a node whose image lacks an extension."
          runbook: docs/runbook.md#an-extension-is-missing

      - alert: PgkeelImportStalled
        expr: max by (cluster) (pgkeel_alert{name="import_stalled"}) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.cluster }} has an import that does not keep up."
          runbook: docs/runbook.md#an-import-stalls-or-holds-wal

      - alert: PgkeelImportHoldsWAL
        expr: max by (cluster) (pgkeel_alert{name="import_holds_wal"}) == 1
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.cluster }} makes the source of its import keep WAL."
          runbook: docs/runbook.md#an-import-stalls-or-holds-wal

      - alert: PgkeelLag
        expr: max by (cluster, member) (pgkeel_member_lag_bytes) > 256 * 2 ^ 20
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.cluster }} has {{ $labels.member }} over 256 MiB behind."
          runbook: docs/runbook.md#a-standby-lags

      - alert: PgkeelBehindSource
        expr: |
          max by (cluster) (pgkeel_alert{name="behind_source"}) == 1
          or max by (cluster) (pgkeel_following) == 1 unless max by (cluster) (pgkeel_source_lag_seconds)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.cluster }} is a standby cluster, and lacks its source's recent commits."
          runbook: docs/runbook.md#a-standby-cluster-is-behind-its-source

      - alert: PgkeelWitnessDown
        expr: max by (cluster) (pgkeel_member_up{role="witness"}) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.cluster }} has no witness, and so no failover."
          runbook: docs/runbook.md#the-witness-is-down

      - alert: PgkeelNodeDown
        expr: max by (cluster, node) (up{job="pgkeel"}) == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.cluster }} gives no metrics from {{ $labels.node }}."
          runbook: docs/runbook.md#a-node-is-down

      - alert: PgkeelFailoverPaused
        expr: max by (cluster) (pgkeel_paused) == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.cluster }} has automatic failover paused."
          runbook: docs/runbook.md#failover-is-paused

      - alert: PgkeelPrimaryInWitnessZone
        expr: max by (cluster) (pgkeel_primary_in_witness_zone) == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.cluster }} has its primary in the zone of its witness."
          runbook: docs/runbook.md#the-primary-is-in-the-witnesss-zone

      - alert: PgkeelArchivingFailing
        expr: max by (cluster) (pgkeel_alert{name=~"archiving_failed|archive_gap"}) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.cluster }} is failing to archive WAL, or has a gap in its archive."
          runbook: docs/runbook.md#archiving-fails

      - alert: PgkeelBackupOld
        expr: time() - max by (cluster) (pgkeel_task_success_timestamp_seconds{task="backup"}) > 36 * 3600 unless max by (cluster) (pgkeel_following) == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.cluster }} has had no backup for 36 hours."
          runbook: docs/runbook.md#the-last-backup-is-old

      - alert: PgkeelDrillFailed
        expr: max by (cluster) (pgkeel_alert{name="drill_failed"}) == 1
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.cluster }} could not restore its newest backup."
          runbook: docs/runbook.md#a-drill-has-failed

      - alert: PgkeelChecksumFailure
        expr: max by (cluster) (pgkeel_alert{name="verify_failed"}) == 1 or max by (cluster) (increase(pgkeel_checksum_failures_total[1h])) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.cluster }} has a damaged page, or a node that could not be checked."
          runbook: docs/runbook.md#a-checksum-has-failed

      - alert: PgkeelCopyKept
        expr: max by (cluster) (pgkeel_alert{name="copy_kept"}) == 1
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.cluster }} has set a copy of its data aside."
          runbook: docs/runbook.md#a-copy-of-the-data-is-kept

      - alert: PgkeelDiskFilling
        expr: |
          min by (cluster, node, mountpoint) (
            node_filesystem_avail_bytes{job="node", mountpoint=~"/|/var/lib/pgkeel(-backup)?"} / node_filesystem_size_bytes < 0.2
            or predict_linear(node_filesystem_avail_bytes{job="node", mountpoint=~"/|/var/lib/pgkeel(-backup)?"}[1h], 4 * 3600) < 0
            and node_filesystem_avail_bytes / node_filesystem_size_bytes < 0.5
          )
          and on (cluster, node) up{job="pgkeel"}
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.cluster }} is running out of free space in {{ $labels.mountpoint }} on {{ $labels.node }}."
          runbook: docs/runbook.md#a-disk-is-filling

      - alert: PgkeelCertificateExpiring
        expr: |
          min by (cluster, subject) (
            (pgkeel_certificate_end_timestamp_seconds - time())
            / (pgkeel_certificate_end_timestamp_seconds - pgkeel_certificate_start_timestamp_seconds)
          ) < 0.2
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.cluster }} has the certificate of {{ $labels.subject }} in the last fifth of its life."
          runbook: docs/runbook.md#a-certificate-is-expiring
