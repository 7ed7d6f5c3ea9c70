locals {
  monitoring = { allowed_cidrs = distinct([for cidr in var.monitoring.allowed_cidrs : try(cidrsubnet(cidr, 0, 0), cidr)]) }

  # The agent serves its own metrics, and passes on those of each exporter.
  exporters = {
    data    = ["node", "pgbouncer_read_write", "pgbouncer_read_only", "postgres"]
    replica = ["node", "postgres"]
    witness = ["node", "pgbouncer_read_write", "pgbouncer_read_only", local.backup_policy.enabled ? "pgbackrest" : ""]
  }

  scrape_targets = flatten([
    for name, node in local.nodes : [
      for job in concat(["pgkeel"], compact(local.exporters[node.kind])) : {
        targets = ["${node.address}:${local.ports.metrics}"]
        labels = {
          job              = job
          cluster          = var.name
          node             = name
          __scheme__       = "https"
          __metrics_path__ = job == "pgkeel" ? "/metrics" : "/metrics/${job}"
        }
      }
    ]
  ])
}
