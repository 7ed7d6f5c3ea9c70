# With external_credentials, no resource of this module holds a secret.
locals {
  keeps_credentials = var.external_credentials == null
  credentialed      = { for name, member in local.members : name => member if local.keeps_credentials }

  # Nothing but certificates, so that a key that is pasted along with one shows in no plan.
  pem_certificates = "^(?:\\s*-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\\s]+-----END CERTIFICATE-----)+\\s*$"

  # All of var.credentials but the CA's key, with "" for text that is no certificate. See local.roles for the trip through JSON.
  credentials = jsondecode(nonsensitive(jsonencode({
    internal_version    = var.credentials.internal_version
    certificate_version = var.credentials.certificate_version
    certificate_days    = var.credentials.certificate_days
    trusted_cas         = [for text in var.credentials.trusted_cas : try(regex(local.pem_certificates, text), "")]
    own_ca              = var.credentials.ca != null
    ca_certificate      = try(regex(local.pem_certificates, var.credentials.ca.certificate), var.credentials.ca == null ? null : "")
  })))
}

resource "terraform_data" "internal_version" {
  input = local.credentials.internal_version
}

resource "random_password" "internal" {
  for_each = toset(local.keeps_credentials ? ["repmgr", "pooler"] : [])

  length  = 40
  special = false

  lifecycle {
    replace_triggered_by = [terraform_data.internal_version]
  }
}

# Generated passwords derive from one seed, because for_each cannot take roles that are unknown until apply.
resource "random_password" "role_seed" {
  count = local.keeps_credentials ? 1 : 0

  length  = 64
  special = false
}

locals {
  passwords = {
    for name, role in var.roles :
    name => role.password != null ? role.password : substr(sha512("${random_password.role_seed[0].result}:${role.password_version}:${name}"), 0, 40)
    if role == null ? false : role.login && local.keeps_credentials
  }

  # All that the caller has given in confidence, but the roles' passwords.
  given_secrets = merge(local.import_secrets, {
    mail_password   = try(var.notifications.mail.password, null)
    webhook_url     = try(var.notifications.webhook.url, null)
    backup          = local.repository_secrets.backup
    restore_from    = local.repository_secrets.restore_from
    foreign_servers = local.foreign_secrets
  })

  secrets = {
    for name in keys(local.credentialed) : name => {
      format   = 1
      internal = { for account, password in random_password.internal : account => password.result }
      roles    = local.passwords
      given    = local.given_secrets
      tls = {
        ca          = local.ca_bundle
        certificate = "${tls_locally_signed_cert.node[name].cert_pem}${local.chain}"
        key         = tls_private_key.node[name].private_key_pem
      }
    }
  }
}
