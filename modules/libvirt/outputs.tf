output "endpoints" {
  description = "Host and port of read_write, read_only, direct and balanced. The last is null in the three-node topology."
  value       = module.cluster.endpoints
  depends_on  = [terraform_data.converged]
}

output "nodes" {
  description = "The nodes by name, each with its address."
  value       = module.cluster.nodes
}

output "ca_certificate" {
  description = "The cluster's CA certificate in PEM, for a client's sslrootcert."
  value       = module.cluster.ca_certificate
}

output "connection_uris" {
  description = "By database and then endpoint, the owner's URI."
  value       = module.cluster.connection_uris
  depends_on  = [terraform_data.converged]
  sensitive   = true
}

output "role_passwords" {
  description = "By login role, its password."
  value       = module.cluster.role_passwords
  sensitive   = true
}

output "ssh" {
  description = "User, private key, known_hosts and jump_host with which an operator reaches the nodes."
  value       = merge(module.cluster.ssh, { jump_host = var.ssh_jump_host })
  sensitive   = true
}

output "guests" {
  description = "By label of placement, the input of the modules/libvirt/hypervisor that runs those nodes."
  value       = { for label in toset(values(local.placement)) : label => local.guests[label] if label != "default" }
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
