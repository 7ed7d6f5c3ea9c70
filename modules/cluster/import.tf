locals {
  # All of var.import_from but the password, with "" for text that is no certificate. See local.roles for the trip through JSON.
  import_from = jsondecode(nonsensitive(jsonencode(var.import_from == null ? null : {
    host                          = try(trim(trimspace(var.import_from.host), "[]"), "")
    port                          = var.import_from.port
    user                          = try(coalesce(var.import_from.user), "")
    databases                     = try(distinct(compact(var.import_from.databases)), [])
    sslmode                       = replace(lower(trimspace(var.import_from.sslmode)), "_", "-")
    ca_certificate                = try(regex(local.pem_certificates, var.import_from.ca_certificate), var.import_from.ca_certificate == null ? null : "")
    wal_alert_mb                  = var.import_from.wal_alert_mb
    allow_all_tables_publications = var.import_from.allow_all_tables_publications
  })))

  import_secrets = { for field, value in { import_password = try(var.import_from.password, null) } : field => value if nonsensitive(var.import_from != null) }
}
