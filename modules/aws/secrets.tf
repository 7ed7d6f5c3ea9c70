# A deleted secret holds its name for 30 days, so each name gets a suffix.

resource "aws_secretsmanager_secret" "cluster" {
  #checkov:skip=CKV2_AWS_57:Nodes read the versions that Terraform wrote, and would not see a rotation.
  for_each = setunion(local.key_holders, ["manifest", "given"])

  name_prefix = "${local.id}/${each.key}-"
  kms_key_id  = local.kms_key_arn
  tags        = local.tags
}

resource "aws_secretsmanager_secret" "password" {
  #checkov:skip=CKV2_AWS_57:Nodes read the versions that Terraform wrote, and would not see a rotation.
  for_each = module.cluster.login_roles

  name_prefix = "${local.id}/role/${replace(each.key, "/[^A-Za-z0-9_.-]/", "_")}-"
  description = "Password of the PostgreSQL role ${each.key}"
  kms_key_id  = local.kms_key_arn
  tags        = local.tags
}

locals {
  password_secrets  = { for name, secret in aws_secretsmanager_secret_version.password : name => secret.secret_id }
  given_passwords   = { for name in module.cluster.login_roles : name => var.roles[name].password }
  password_versions = { for name in module.cluster.login_roles : name => coalesce(var.roles[name].password_version, 1) }
}

# A write-only argument is sent when its version changes. For the caller's own values, that is 32 bits of a salted hash.
# The provider plans no change for a version that is unknown until apply, and then fails: hence these triggers.
resource "terraform_data" "password_version" {
  for_each = module.cluster.login_roles

  input = parseint(substr(sha256(jsonencode([local.id, each.key, local.given_passwords[each.key], local.password_versions[each.key]])), 0, 8), 16)
}

resource "terraform_data" "given_version" {
  input = parseint(substr(sha256(jsonencode([local.id, module.cluster.given_secrets])), 0, 8), 16)
}

resource "aws_secretsmanager_secret_version" "password" {
  for_each = module.cluster.login_roles

  secret_id                = aws_secretsmanager_secret.password[each.key].arn
  secret_string_wo         = coalesce(local.given_passwords[each.key], substr(sha512("${ephemeral.random_password.seed.result}:role:${each.key}"), 0, 40))
  secret_string_wo_version = terraform_data.password_version[each.key].input

  lifecycle {
    replace_triggered_by = [terraform_data.password_version[each.key]]
  }
}

resource "aws_secretsmanager_secret_version" "given" {
  secret_id                = aws_secretsmanager_secret.cluster["given"].arn
  secret_string_wo         = module.cluster.given_secrets
  secret_string_wo_version = terraform_data.given_version.input

  lifecycle {
    replace_triggered_by = [terraform_data.given_version]
  }
}
