# Keeps this cluster's backups apart from those of an earlier one of the same name.
resource "random_id" "backup" {
  byte_length = 8
}

locals {
  repositories = { backup = var.backup, restore_from = var.restore_from }

  repository_secrets = {
    for input, given in local.repositories : input => {
      passphrase = try(given.passphrase, null)
      access_key = try(given.s3.access_key, null)
      secret_key = try(given.s3.secret_key, null)
    }
  }

  # Null stands for a disk of the witness. See local.roles for the trip through JSON.
  buckets = jsondecode(nonsensitive(jsonencode({
    for input, given in local.repositories : input => try(given.s3, null) == null && var.object_store == null ? null : {
      bucket         = try(given.s3.bucket, input == "backup" ? var.object_store.bucket : null)
      endpoint       = try(coalesce(given.s3.endpoint), replace(var.object_store.endpoint, var.object_store.region, coalesce(given.s3.region)), var.object_store.endpoint, null)
      region         = try(coalesce(given.s3.region), var.object_store.region, "us-east-1")
      path_style     = try(given.s3.path_style, false)
      ca_certificate = try(regex(local.pem_certificates, given.s3.ca_certificate), try(given.s3.ca_certificate, null) == null ? null : "")
    }
  })))

  backup_policy = jsondecode(nonsensitive(jsonencode({
    for name in ["enabled", "schedule", "full_every_days", "retention_days", "drill_schedule"] : name => var.backup[name]
  })))
  backup = merge(local.backup_policy, { s3 = local.buckets.backup })

  restore_point = jsondecode(nonsensitive(jsonencode(try({ for name in ["name", "time", "as_of", "stanza", "follow"] : name => var.restore_from[name] }, null))))
  restore_from  = one([for point in [local.restore_point] : merge(point, { s3 = local.buckets.restore_from }) if point != null])
}
