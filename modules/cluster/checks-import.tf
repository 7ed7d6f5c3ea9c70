locals {
  import_problems = flatten([
    for source in [local.import_from] : formatlist("import_from.%s", compact(flatten([
      can(regex("^[A-Za-z0-9]([A-Za-z0-9._-]{0,251}[A-Za-z0-9.])?$", source.host)) || can(cidrhost("${source.host}/128", 0)) ? "" : "host: give one address or DNS name, with no scheme or port.",
      source.port >= 1 && source.port <= 65535 && source.port % 1 == 0 ? "" : "port: use a whole number from 1 to 65535.",
      can(regex("^[^\\p{Cc}]{1,63}$", source.user)) ? "" : "user: give a role's name, with no control character.",
      nonsensitive(can(regex("^[^\\p{Cc}]+$", var.import_from.password))) ? "" : "password is empty, or has a control character. chomp() drops the final newline of a file.",
      length(source.databases) > 0 ? "" : "databases: name at least one.",
      [for database in source.databases : "databases: ${jsonencode(database)} is not in databases. Declare it there, with its owner; letter case counts." if !can(local.databases[database])],
      contains(["disable", "allow", "prefer", "require", "verify-ca", "verify-full"], source.sslmode) ? "" : "sslmode: use \"verify-full\", \"verify-ca\", \"require\", \"prefer\", \"allow\" or \"disable\".",
      source.ca_certificate == "" ? "ca_certificate: give certificates in PEM, and nothing else." : "",
      source.sslmode == "verify-ca" && source.ca_certificate == null ? "sslmode: verify-ca takes a ca_certificate." : "",
      source.wal_alert_mb >= 1 && source.wal_alert_mb <= 100000000 && source.wal_alert_mb % 1 == 0 ? "" : "wal_alert_mb: use a whole number from 1 to 100000000.",
    ]))) if source != null
  ])
}
