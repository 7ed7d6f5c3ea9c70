locals {
  schedules = {
    "backup.schedule"             = local.backup_policy.schedule
    "backup.drill_schedule"       = local.backup_policy.drill_schedule
    "maintenance.verify_schedule" = var.maintenance.verify_schedule
    "maintenance.dump_schedule"   = var.maintenance.dump_schedule
  }

  # Minute, hour, day, month and weekday, each a list of values, ranges and steps.
  cron = format("^%s$", join(" +", [
    for value in ["[0-5]?[0-9]", "[01]?[0-9]|2[0-3]", "0?[1-9]|[12][0-9]|3[01]", "0?[1-9]|1[0-2]", "[0-6]"] :
    format("%[1]s(,%[1]s)*", "(\\*|(${value})(-(${value}))?)(/[1-9][0-9]?)?")
  ]))

  counts = {
    "backup.full_every_days" = local.backup_policy.full_every_days
    "backup.retention_days"  = local.backup_policy.retention_days
    "backup.disk_gb"         = nonsensitive(coalesce(var.backup.disk_gb, 1))
    "maintenance.dumps_kept" = var.maintenance.dumps_kept
  }

  used_buckets = {
    for input, bucket in local.buckets : input => bucket
    if bucket != null && (input == "backup" ? local.backup_policy.enabled : local.restore_point != null)
  }

  shares_source_folder = try(
    local.restore_point.name == var.name && alltrue([for part in ["bucket", "endpoint"] : local.buckets.backup[part] == local.buckets.restore_from[part]]),
    false,
  )

  backup_problems = flatten([
    [for input, schedule in local.schedules :
      "${input}: ${jsonencode(schedule)} is no schedule. Give minute, hour, day, month and weekday (0 is Sunday) as cron does, such as \"30 2 * * *\", or \"\" for never."
      if schedule != "" && !can(regex(local.cron, schedule))
    ],
    [for input, count in local.counts : "${input}: use a whole number from 1 to 100000." if count < 1 || count > 100000 || count % 1 != 0],
    [for input, secrets in local.repository_secrets : [
      for name, secret in secrets : "${input}: ${name} is empty, or has a control character or outer white space. chomp() drops the final newline of a file."
      if nonsensitive(secret == null ? false : secret == "" || trimspace(secret) != secret || can(regex("\\p{Cc}", secret)))
    ]],
    [for input, s3 in local.used_buckets : formatlist("%s.s3%s", input, compact([
      can(regex("^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$", s3.bucket)) ? "" : ".bucket: give a bucket's name, with no scheme or path.",
      can(regex("^[A-Za-z0-9][A-Za-z0-9.-]*(:[0-9]{1,5})?$", s3.endpoint)) ? "" : ".endpoint: give a host, or host:port, with no scheme. It has to speak TLS.",
      can(regex("^[A-Za-z0-9_-]+$", s3.region)) ? "" : ".region: give a name such as \"eu-west-1\".",
      s3.ca_certificate != "" ? "" : ".ca_certificate: give certificates in PEM, and nothing else.",
      nonsensitive(contains(var.object_store == null ? [2] : [0, 2], length(compact([local.repository_secrets[input].access_key, local.repository_secrets[input].secret_key])))) ? "" :
      ": give both access_key and secret_key. Only on AWS can the nodes do without.",
    ]))],
    [for point in [local.restore_point] : formatlist("restore_from.%s", compact([
      can(regex("^[A-Za-z0-9]([A-Za-z0-9-]{0,38}[A-Za-z0-9])?$", point.name)) ? "" : "name: give the name of the cluster that made the backups.",
      point.time == null || can(timeadd(point.time, "0s")) ? "" : "time: give a moment with its zone, such as \"2030-01-31T09:30:00Z\".",
      point.as_of == null || can(timeadd(point.as_of, "0s")) ? "" : "as_of: give a moment with its zone, such as \"2030-01-31T09:30:00Z\".",
      point.as_of == null || local.buckets.restore_from != null ? "" : "as_of: only a bucket keeps old versions, and a backup disk does not. Give s3, or use time.",
      try(timecmp(point.time, point.as_of) < 0, true) ? "" : "time: the bucket as of ${point.as_of} holds only what came before. Give an earlier time, or none.",
      point.stanza == null || can(regex("^[0-9a-f]{8}$", point.stanza)) ? "" : "stanza: give its eight characters, as `pgkeel backup --list` shows them.",
    ])) if point != null],
    [for point in [local.restore_point] : formatlist("restore_from.follow: %s", compact([
      point.time == null && point.as_of == null ? "" : "a standby cluster replays all that its source archives. Remove time and as_of, or follow.",
      local.buckets.restore_from != null ? "" : "a backup disk cannot be read while its cluster writes to it. Set backup.s3 on the source, and give that bucket as restore_from.s3.",
      !local.shares_source_folder ? "" : "after its cutover, this cluster would write into its source's folder, and expire those backups. Give it another name, or another backup.s3.",
      !contains(values(local.members)[*].kind, "replica") ? "" : "a standby cluster has no read replicas. Add them after its cutover, and remove follow then.",
      nonsensitive(var.import_from == null) ? "" : "a standby cluster takes no writes, and so no import. Remove import_from, or follow.",
    ])) if try(point.follow, false)],
  ])
}
