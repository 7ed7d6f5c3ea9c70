locals {
  key_references = { for name, secret in aws_secretsmanager_secret_version.keys : name => { arn = secret.secret_id, version = secret.version_id } }

  proxy_command = one([
    for endpoint in var.instance_connect_endpoint[*] :
    "aws ec2-instance-connect open-tunnel --region ${data.aws_region.current.region} --instance-connect-endpoint-id ${endpoint.id} --private-ip-address %h"
  ])

  # What `pgkeel fetch` reads: all that is public, and the exact version of each secret that goes with it.
  manifest = jsonencode({
    format   = 1
    spec     = jsondecode(module.cluster.spec)
    trust    = module.cluster.trust
    ca       = local.ca_bundle
    nodes    = { for name in local.nodes : name => { certificate = "${module.certificate[name].text}${local.credentials.chain}", keys = local.key_references[name] } }
    internal = local.key_references.internal
    roles    = { for name, secret in aws_secretsmanager_secret_version.password : name => { arn = secret.secret_id, version = secret.version_id } }
    given    = { arn = aws_secretsmanager_secret_version.given.secret_id, version = aws_secretsmanager_secret_version.given.version_id }
  })
}

# Of the text, since another build of Terraform may compress it differently. See secrets.tf for why it is a resource.
resource "terraform_data" "manifest_version" {
  input = parseint(substr(sha256(local.manifest), 0, 12), 16)
}

resource "aws_secretsmanager_secret_version" "manifest" {
  secret_id                = aws_secretsmanager_secret.cluster["manifest"].arn
  secret_string_wo         = base64gzip(local.manifest)
  secret_string_wo_version = terraform_data.manifest_version.input

  lifecycle {
    replace_triggered_by = [terraform_data.manifest_version]

    precondition {
      condition     = length(base64gzip(local.manifest)) <= 65536
      error_message = "Compressed, the configuration exceeds the 65,536 bytes of a secret. Shorten postgresql_settings, or declare fewer roles and databases."
    }
  }
}

# Returns once the cluster runs the manifest and has taken a write. Its spec shows a change in the plan.
resource "terraform_data" "converged" {
  triggers_replace = {
    spec     = module.cluster.spec
    manifest = aws_secretsmanager_secret_version.manifest.version_id
    machines = { for name, attachment in aws_volume_attachment.data : name => attachment.instance_id }
    waits    = var.wait_for_convergence
  }

  # A wait that fails must find the data protected.
  depends_on = [terraform_data.guard]

  provisioner "local-exec" {
    interpreter = var.wait_for_convergence ? ["bash", "${path.module}/../cluster/scripts/verdict", "keep", self.id, "bash", "${path.module}/scripts/converge", var.name] : ["true"]
    command     = "${var.wait_timeout_seconds} ${length(local.outdated_machines) > 0} ${join(" ", local.older_replicas)}"
    quiet       = true
    on_failure  = continue

    environment = {
      PGKEEL_VERSION     = aws_secretsmanager_secret_version.manifest.version_id
      PGKEEL_NODES       = join(" ", [for name, node in module.cluster.nodes : "${name}=${node.address}"])
      PGKEEL_SSH_USER    = module.cluster.ssh.user
      PGKEEL_SSH_KEY     = local.stored_keys.operator
      PGKEEL_KNOWN_HOSTS = module.cluster.trust.known_hosts
      # A null leaves the operator's own in force.
      PGKEEL_PROXY_COMMAND = local.proxy_command
    }
  }

  provisioner "local-exec" {
    interpreter = var.wait_for_convergence ? ["bash", "${path.module}/../cluster/scripts/verdict", "tell"] : ["true"]
    command     = self.id
    quiet       = true
  }
}
