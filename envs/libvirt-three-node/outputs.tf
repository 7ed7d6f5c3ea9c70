output "endpoints" {
  description = "Host and port of read_write, read_only, direct and balanced. The last is null in the three-node topology."
  value       = module.pgkeel.endpoints
}

output "nodes" {
  description = "The nodes by name, each with its address."
  value       = module.pgkeel.nodes
}

output "ca_certificate" {
  description = "The cluster's CA certificate in PEM, for a client's sslrootcert."
  value       = module.pgkeel.ca_certificate
}

output "connection_uris" {
  description = "By database and then endpoint, the owner's URI."
  value       = module.pgkeel.connection_uris
  sensitive   = true
}

output "role_passwords" {
  description = "By login role, its password."
  value       = module.pgkeel.role_passwords
  sensitive   = true
}

output "ssh" {
  description = "User, private key and known_hosts with which an operator reaches the nodes."
  value       = module.pgkeel.ssh
  sensitive   = true
}

output "backup_repository" {
  description = "What another cluster's restore_from needs to find these backups, apart from secrets."
  value       = module.pgkeel.backup_repository
}

output "pending_roll" {
  description = "The nodes whose machines predate a change of image or size, which scripts/roll replaces."
  value       = module.pgkeel.pending_roll
}

output "scrape_targets" {
  description = "The agents and exporters, as target groups for Prometheus's file_sd_configs or static_configs."
  value       = module.pgkeel.scrape_targets
}
