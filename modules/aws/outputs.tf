output "endpoints" {
  description = "Host and port of read_write, read_only, direct and balanced. The last is null in the three-node topology."
  value       = module.cluster.endpoints
  depends_on  = [terraform_data.converged]
}

output "nodes" {
  description = "The nodes by name, each with its address, zone and instance_id."
  value       = { for name, node in module.cluster.nodes : name => merge(node, { instance_id = aws_instance.node[name].id }) }
}

output "ca_certificate" {
  description = "The cluster's CA certificate in PEM, for a client's sslrootcert."
  value       = local.ca_bundle
}

output "connection_uris" {
  description = "By database and then endpoint, the owner's URI. It has no password: see password_secrets."
  value       = module.cluster.connection_uris
  depends_on  = [terraform_data.converged]
  sensitive   = true
}

output "password_secrets" {
  description = "By login role, the ARN of the secret whose text is its password."
  value       = local.password_secrets
}

output "role_passwords" {
  description = "By login role, the ARN of the secret that holds its password, as in password_secrets."
  value       = local.password_secrets
  sensitive   = true
}

output "ssh" {
  description = "User and known_hosts with which an operator reaches the nodes. private_key is null: the secret private_key_secret holds it."
  value       = merge(module.cluster.ssh, { private_key_secret = local.key_references.operator.arn })
  sensitive   = true
}

output "backup_repository" {
  description = "What another cluster's restore_from needs to find these backups, apart from secrets."
  value       = { name = var.name, s3 = module.cluster.backup.s3 }
}

output "pending_roll" {
  description = "The nodes whose machines predate a change of image or size, which scripts/roll replaces."
  value       = local.outdated_machines
}

output "scrape_targets" {
  description = "The agents and exporters, as target groups for Prometheus's file_sd_configs or static_configs."
  value       = module.cluster.scrape_targets
}
