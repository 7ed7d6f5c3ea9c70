# For `promtool test rules`. Each case shows its alert quiet, and then firing.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: "NoPrimary: one node that is cut off is not enough"
    interval: 1m
    input_series:
      - { series: 'pgkeel_writable{cluster="a", node="pg1"}', values: 0x10 }
      - { series: 'pgkeel_writable{cluster="a", node="pg2"}', values: 1x4 0x5 }
    alert_rule_test:
      - { alertname: PgkeelNoPrimary, eval_time: 4m }
      - alertname: PgkeelNoPrimary
        eval_time: 6m
        exp_alerts:
          - exp_labels: { cluster: a, severity: critical }
            exp_annotations: { summary: "a takes no writes.", runbook: "docs/runbook.md#the-cluster-takes-no-writes" }

  - name: "WaitingForAHuman: a short wait passes"
    interval: 1m
    input_series:
      - { series: 'pgkeel_waiting{cluster="a", node="pg1"}', values: 1 0x3 1x5 }
    alert_rule_test:
      - { alertname: PgkeelWaitingForAHuman, eval_time: 6m }
      - alertname: PgkeelWaitingForAHuman
        eval_time: 7m
        exp_alerts:
          - exp_labels: { cluster: a, severity: critical }
            exp_annotations: { summary: "a cannot recover without an operator.", runbook: "docs/runbook.md#the-cluster-waits-for-a-human" }

  - name: "OneCopy: a failover passes"
    interval: 1m
    input_series:
      - { series: 'pgkeel_sync_standbys{cluster="a", node="pg1"}', values: 0 1x3 0x5 }
    alert_rule_test:
      - { alertname: PgkeelOneCopy, eval_time: 6m }
      - alertname: PgkeelOneCopy
        eval_time: 7m
        exp_alerts:
          - exp_labels: { cluster: a, severity: critical }
            exp_annotations: { summary: "a has no synchronous standby, and so no failover.", runbook: "docs/runbook.md#there-is-only-one-copy" }

  - name: "ClientsWaiting: only if it lasts"
    interval: 1m
    input_series:
      - { series: 'pgkeel_alert{cluster="a", node="pg1", name="clients_waiting"}', values: 0x4 1x5 }
    alert_rule_test:
      - { alertname: PgkeelClientsWaiting, eval_time: 5m }
      - alertname: PgkeelClientsWaiting
        eval_time: 6m
        exp_alerts:
          - exp_labels: { cluster: a, severity: critical }
            exp_annotations: { summary: "a has clients that wait for a connection.", runbook: "docs/runbook.md#clients-wait-in-a-pooler" }

  - name: "ConnectionsExhausted: only if it lasts"
    interval: 1m
    input_series:
      - { series: 'pgkeel_alert{cluster="a", node="pg1", name="connections_exhausted"}', values: 0x4 1x5 }
    alert_rule_test:
      - { alertname: PgkeelConnectionsExhausted, eval_time: 5m }
      - alertname: PgkeelConnectionsExhausted
        eval_time: 6m
        exp_alerts:
          - exp_labels: { cluster: a, severity: critical }
            exp_annotations: { summary: "a refuses new clients.", runbook: "docs/runbook.md#connections-are-exhausted" }

  - name: "LoginsFailing: only if it lasts"
    interval: 1m
    input_series:
      - { series: 'pgkeel_alert{cluster="a", node="pg1", name="logins_failing"}', values: 0x4 1x5 }
    alert_rule_test:
      - { alertname: PgkeelLoginsFailing, eval_time: 5m }
      - alertname: PgkeelLoginsFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: { cluster: a, severity: critical }
            exp_annotations: { summary: "a has a pooler that cannot check logins.", runbook: "docs/runbook.md#logins-fail-in-a-pooler" }

  - name: "DaemonDown: at once"
    interval: 1m
    input_series:
      - { series: 'pgkeel_alert{cluster="a", node="pg1", name="daemon_down"}', values: 0x4 1x4 }
    alert_rule_test:
      - { alertname: PgkeelDaemonDown, eval_time: 4m }
      - alertname: PgkeelDaemonDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { cluster: a, severity: warning }
            exp_annotations: { summary: "a has had a daemon stopped or frozen.", runbook: "docs/runbook.md#a-daemon-was-stopped-or-frozen" }

  - name: "SlotInactive: only if it lasts"
    interval: 1m
    input_series:
      - { series: 'pgkeel_alert{cluster="a", node="pg1", name="slot_inactive"}', values: 0x4 1x14 }
    alert_rule_test:
      - { alertname: PgkeelSlotInactive, eval_time: 14m }
      - alertname: PgkeelSlotInactive
        eval_time: 15m
        exp_alerts:
          - exp_labels: { cluster: a, severity: warning }
            exp_annotations: { summary: "a has a replication slot that nobody reads from.", runbook: "docs/runbook.md#a-replication-slot-is-inactive" }

  - name: "SlotAtRisk: only if it lasts"
    interval: 1m
    input_series:
      - { series: 'pgkeel_alert{cluster="a", node="pg1", name="slot_at_risk"}', values: 0x4 1x15 }
    alert_rule_test:
      - { alertname: PgkeelSlotAtRisk, eval_time: 14m }
      - alertname: PgkeelSlotAtRisk
        eval_time: 15m
        exp_alerts:
          - exp_labels: { cluster: a, severity: warning }
            exp_annotations: { summary: "a has a replication slot that a failover would lose.", runbook: "docs/runbook.md#a-replication-slot-is-at-risk-or-lost" }

  - name: "SlotLost: at once"
    interval: 1m
    input_series:
      - { series: 'pgkeel_alert{cluster="a", node="pg1", name="slot_lost"}', values: 0x4 1x5 }
    alert_rule_test:
      - { alertname: PgkeelSlotLost, eval_time: 4m }
      - alertname: PgkeelSlotLost
        eval_time: 5m
        exp_alerts:
          - exp_labels: { cluster: a, severity: critical }
            exp_annotations: { summary: "a has lost a replication slot.", runbook: "docs/runbook.md#a-replication-slot-is-at-risk-or-lost" }

  - name: "ExtensionMissing: only if it lasts"
    interval: 1m
    input_series:
      - { series: 'pgkeel_alert{cluster="a", node="pg1", name="extension_missing"}', values: 0x4 1x65 }
    alert_rule_test:
      - { alertname: PgkeelExtensionMissing, eval_time: 64m }
      - alertname: PgkeelExtensionMissing
        eval_time: 65m
        exp_alerts:
          - exp_labels: { cluster: a, severity: warning }
            exp_annotations: { summary: "a has a node whose image lacks an extension.", runbook: "docs/runbook.md#an-extension-is-missing" }

  - name: "ImportStalled: only if it lasts; ImportHoldsWAL: at once"
    interval: 1m
    input_series:
      - { series: 'pgkeel_alert{cluster="a", node="pg1", name="import_stalled"}', values: 0x4 1x9 }
      - { series: 'pgkeel_alert{cluster="a", node="pg1", name="import_holds_wal"}', values: 0x4 1x9 }
    alert_rule_test:
      - { alertname: PgkeelImportStalled, eval_time: 9m }
      - alertname: PgkeelImportStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: { cluster: a, severity: warning }
            exp_annotations: { summary: "a has an import that does not keep up.", runbook: "docs/runbook.md#an-import-stalls-or-holds-wal" }
      - { alertname: PgkeelImportHoldsWAL, eval_time: 4m }
      - alertname: PgkeelImportHoldsWAL
        eval_time: 5m
        exp_alerts:
          - exp_labels: { cluster: a, severity: warning }
            exp_annotations: { summary: "a makes the source of its import keep WAL.", runbook: "docs/runbook.md#an-import-stalls-or-holds-wal" }

  - name: "Lag: only lag that lasts"
    interval: 1m
    input_series:
      - { series: 'pgkeel_member_lag_bytes{cluster="a", node="pg1", member="pg2"}', values: 1e8x9 3e8x9 }
    alert_rule_test:
      - { alertname: PgkeelLag, eval_time: 14m }
      - alertname: PgkeelLag
        eval_time: 15m
        exp_alerts:
          - exp_labels: { cluster: a, severity: warning, member: pg2 }
            exp_annotations: { summary: "a has pg2 over 256 MiB behind.", runbook: "docs/runbook.md#a-standby-lags" }

  - name: "WitnessDown: a standby is no witness"
    interval: 1m
    input_series:
      - { series: 'pgkeel_member_up{cluster="a", node="pg1", member="pg2", role="standby"}', values: 0x10 }
      - { series: 'pgkeel_member_up{cluster="a", node="pg1", member="witness", role="witness"}', values: 1x4 0x5 }
    alert_rule_test:
      - { alertname: PgkeelWitnessDown, eval_time: 6m }
      - alertname: PgkeelWitnessDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: { cluster: a, severity: critical }
            exp_annotations: { summary: "a has no witness, and so no failover.", runbook: "docs/runbook.md#the-witness-is-down" }

  - name: "NodeDown: an exporter is no node"
    interval: 1m
    input_series:
      - { series: 'up{cluster="a", node="pg1", job="postgres"}', values: 0x10 }
      - { series: 'up{cluster="a", node="pg2", job="pgkeel"}', values: 1x4 0x5 }
    alert_rule_test:
      - { alertname: PgkeelNodeDown, eval_time: 6m }
      - alertname: PgkeelNodeDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: { cluster: a, severity: warning, node: pg2 }
            exp_annotations: { summary: "a gives no metrics from pg2.", runbook: "docs/runbook.md#a-node-is-down" }

  - name: "FailoverPaused: maintenance has half an hour"
    interval: 1m
    input_series:
      - { series: 'pgkeel_paused{cluster="a", node="pg1"}', values: 1x40 }
    alert_rule_test:
      - { alertname: PgkeelFailoverPaused, eval_time: 29m }
      - alertname: PgkeelFailoverPaused
        eval_time: 30m
        exp_alerts:
          - exp_labels: { cluster: a, severity: warning }
            exp_annotations: { summary: "a has automatic failover paused.", runbook: "docs/runbook.md#failover-is-paused" }

  - name: "PrimaryInWitnessZone: a roll has half an hour"
    interval: 1m
    input_series:
      - { series: 'pgkeel_primary_in_witness_zone{cluster="a", node="pg1"}', values: 1x40 }
    alert_rule_test:
      - { alertname: PgkeelPrimaryInWitnessZone, eval_time: 29m }
      - alertname: PgkeelPrimaryInWitnessZone
        eval_time: 30m
        exp_alerts:
          - exp_labels: { cluster: a, severity: warning }
            exp_annotations: { summary: "a has its primary in the zone of its witness.", runbook: "docs/runbook.md#the-primary-is-in-the-witnesss-zone" }

  - name: "ArchivingFailing: another alert is not this one"
    interval: 1m
    input_series:
      - { series: 'pgkeel_alert{cluster="a", node="pg1", name="dump_failed"}', values: 1x20 }
      - { series: 'pgkeel_alert{cluster="a", node="pg1", name="archiving_failed"}', values: 0x9 1x9 }
    alert_rule_test:
      - { alertname: PgkeelArchivingFailing, eval_time: 14m }
      - alertname: PgkeelArchivingFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { cluster: a, severity: critical }
            exp_annotations: { summary: "a is failing to archive WAL, or has a gap in its archive.", runbook: "docs/runbook.md#archiving-fails" }

  - name: "BackupOld: a dump is no backup"
    interval: 1m
    input_series:
      - { series: 'pgkeel_task_success_timestamp_seconds{cluster="a", node="pg1", task="dump"}', values: 0+60x2300 }
      - { series: 'pgkeel_task_success_timestamp_seconds{cluster="a", node="pg1", task="backup"}', values: 0x2300 }
    alert_rule_test:
      - { alertname: PgkeelBackupOld, eval_time: 37h }
      - alertname: PgkeelBackupOld
        eval_time: 37h2m
        exp_alerts:
          - exp_labels: { cluster: a, severity: warning }
            exp_annotations: { summary: "a has had no backup for 36 hours.", runbook: "docs/runbook.md#the-last-backup-is-old" }

  - name: "DrillFailed: at once"
    interval: 1m
    input_series:
      - { series: 'pgkeel_alert{cluster="a", node="pg1", name="drill_failed"}', values: 0x4 1x4 }
    alert_rule_test:
      - { alertname: PgkeelDrillFailed, eval_time: 4m }
      - alertname: PgkeelDrillFailed
        eval_time: 5m
        exp_alerts:
          - exp_labels: { cluster: a, severity: warning }
            exp_annotations: { summary: "a could not restore its newest backup.", runbook: "docs/runbook.md#a-drill-has-failed" }

  - name: "ChecksumFailure: by a verify"
    interval: 1m
    input_series:
      - { series: 'pgkeel_alert{cluster="a", node="pg1", name="verify_failed"}', values: 0x4 1x4 }
    alert_rule_test:
      - { alertname: PgkeelChecksumFailure, eval_time: 4m }
      - alertname: PgkeelChecksumFailure
        eval_time: 5m
        exp_alerts:
          - exp_labels: { cluster: a, severity: critical }
            exp_annotations: { summary: "a has a damaged page, or a node that could not be checked.", runbook: "docs/runbook.md#a-checksum-has-failed" }

  - name: "ChecksumFailure: by a query, and not by an old count"
    interval: 1m
    input_series:
      - { series: 'pgkeel_checksum_failures_total{cluster="a", node="pg1"}', values: 3x4 4x4 }
    alert_rule_test:
      - { alertname: PgkeelChecksumFailure, eval_time: 4m }
      - alertname: PgkeelChecksumFailure
        eval_time: 5m
        exp_alerts:
          - exp_labels: { cluster: a, severity: critical }
            exp_annotations: { summary: "a has a damaged page, or a node that could not be checked.", runbook: "docs/runbook.md#a-checksum-has-failed" }

  - name: "BehindSource: a standby cluster needs no primary, and has to be recent and to run"
    interval: 1m
    input_series:
      - { series: 'pgkeel_following{cluster="a", node="pg1"}', values: 1x90 }
      - { series: 'pgkeel_writable{cluster="a", node="pg1"}', values: 0x90 }
      - { series: 'pgkeel_sync_standbys{cluster="a", node="pg1"}', values: 0x90 }
      - { series: 'pgkeel_source_lag_seconds{cluster="a", node="pg1"}', values: 60x20 stale }
      - { series: 'pgkeel_alert{cluster="a", node="pg1", name="behind_source"}', values: 0x4 1x5 0x80 }
    alert_rule_test:
      - { alertname: PgkeelNoPrimary, eval_time: 5m }
      - { alertname: PgkeelOneCopy, eval_time: 5m }
      - { alertname: PgkeelBehindSource, eval_time: 6m }
      - alertname: PgkeelBehindSource
        eval_time: 7m
        exp_alerts: &behind
          - exp_labels: { cluster: a, severity: critical }
            exp_annotations:
              summary: "a is a standby cluster, and lacks its source's recent commits."
              runbook: docs/runbook.md#a-standby-cluster-is-behind-its-source
      - { alertname: PgkeelBehindSource, eval_time: 20m }
      - { alertname: PgkeelBehindSource, eval_time: 24m, exp_alerts: *behind }

  - name: "CopyKept: at once"
    interval: 1m
    input_series:
      - { series: 'pgkeel_alert{cluster="a", node="pg1", name="copy_kept"}', values: 0x4 1x4 }
    alert_rule_test:
      - { alertname: PgkeelCopyKept, eval_time: 4m }
      - alertname: PgkeelCopyKept
        eval_time: 5m
        exp_alerts:
          - exp_labels: { cluster: a, severity: warning }
            exp_annotations: { summary: "a has set a copy of its data aside.", runbook: "docs/runbook.md#a-copy-of-the-data-is-kept" }

  - name: "DiskFilling: at 80 %"
    interval: 1m
    input_series:
      - { series: 'up{cluster="a", node="pg1", job="pgkeel"}', values: 1x40 }
      - { series: 'node_filesystem_size_bytes{cluster="a", node="pg1", job="node", mountpoint="/var/lib/pgkeel"}', values: 10000x40 }
      - { series: 'node_filesystem_avail_bytes{cluster="a", node="pg1", job="node", mountpoint="/var/lib/pgkeel"}', values: 2001x19 1999x19 }
    alert_rule_test:
      - { alertname: PgkeelDiskFilling, eval_time: 29m }
      - alertname: PgkeelDiskFilling
        eval_time: 30m
        exp_alerts:
          - exp_labels: { cluster: a, severity: warning, node: pg1, mountpoint: /var/lib/pgkeel }
            exp_annotations: { summary: "a is running out of free space in /var/lib/pgkeel on pg1.", runbook: "docs/runbook.md#a-disk-is-filling" }

  - name: "DiskFilling: or sooner, when it fills fast"
    interval: 1m
    input_series:
      - { series: 'up{cluster="a", node="pg1", job="pgkeel"}', values: 1x40 }
      - { series: 'node_filesystem_size_bytes{cluster="a", node="pg1", job="node", mountpoint="/var/lib/pgkeel"}', values: 100x40 }
      - { series: 'node_filesystem_avail_bytes{cluster="a", node="pg1", job="node", mountpoint="/var/lib/pgkeel"}', values: 60-1x40 }
    alert_rule_test:
      - { alertname: PgkeelDiskFilling, eval_time: 20m }
      - alertname: PgkeelDiskFilling
        eval_time: 21m
        exp_alerts:
          - exp_labels: { cluster: a, severity: warning, node: pg1, mountpoint: /var/lib/pgkeel }
            exp_annotations: { summary: "a is running out of free space in /var/lib/pgkeel on pg1.", runbook: "docs/runbook.md#a-disk-is-filling" }

  - name: "CertificateExpiring: in the last fifth"
    interval: 1m
    input_series:
      - { series: 'pgkeel_certificate_start_timestamp_seconds{cluster="a", node="pg1", subject="pg1"}', values: 0x60 }
      - { series: 'pgkeel_certificate_end_timestamp_seconds{cluster="a", node="pg1", subject="pg1"}', values: 3000x60 }
    alert_rule_test:
      - { alertname: PgkeelCertificateExpiring, eval_time: 40m }
      - alertname: PgkeelCertificateExpiring
        eval_time: 41m
        exp_alerts:
          - exp_labels: { cluster: a, severity: warning, subject: pg1 }
            exp_annotations: { summary: "a has the certificate of pg1 in the last fifth of its life.", runbook: "docs/runbook.md#a-certificate-is-expiring" }
