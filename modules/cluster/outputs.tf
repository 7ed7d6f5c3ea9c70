output "nodes" {
  description = "The nodes by name: id, kind (data, witness or replica), address, zone, cpus, memory_mb and disk_gb."
  value       = local.nodes
}

output "endpoints" {
  description = "Host and port of read_write, read_only, direct and balanced. The last is null in the three-node topology."
  value       = merge({ balanced = null }, local.endpoints)
}

output "ports" {
  description = "The nodes' ports by name. health and direct, for a load balancer, exist where the endpoint does not float."
  value       = merge(local.ports, local.direct_ports)
}

output "ca_certificate" {
  description = "The certificates of the cluster's CA and of trusted_cas in PEM, for a client's sslrootcert."
  value       = local.ca_bundle
}

output "connection_uris" {
  description = "By database and then endpoint, the owner's URI. A database whose owner cannot log in has none."
  value       = local.connection_uris
  sensitive   = true
}

output "role_passwords" {
  description = "By login role, its password."
  value       = local.passwords
  sensitive   = true
}

output "ssh" {
  description = "User, generated private key and known_hosts with which an operator reaches the nodes."
  value = {
    user        = local.admin_user
    private_key = one(tls_private_key.ssh_operator[*].private_key_openssh)
    known_hosts = local.known_hosts
  }
  sensitive = true
}

output "spec" {
  description = "The cluster's spec as JSON. It holds no secret and is the same on every node."
  value       = jsonencode(local.spec)
  depends_on  = [terraform_data.checks]
}

output "configurations" {
  description = "By node, the spec, the SSH trust and that node's secrets, as the JSON that `pgkeel configure` reads."
  value = {
    for name, secrets in local.secrets : name => jsonencode({
      spec         = local.spec
      secrets      = secrets
      trust        = local.trust
      postgres_key = tls_private_key.ssh_postgres[0].private_key_openssh
    })
  }
  sensitive = true
}

output "user_data" {
  description = "By node, the cloud-init document for its first boot. It holds that node's secrets, unless they are external."
  value       = { for name, config in local.cloud_config : name => "#cloud-config\n${yamlencode(config)}" }
  sensitive   = true
}

output "login_roles" {
  description = "The roles that need a password, for a platform with external_credentials."
  value       = toset([for name, role in local.roles : name if role.login])
}

output "trust" {
  description = "The hosts file, known_hosts and postgres's authorized_keys, for a platform with external_credentials."
  value       = local.trust
}

output "credentials" {
  description = "The input credentials with its defaults and without the CA's key, for a platform with external_credentials. chain follows a node's certificate, and also_trusted the CA's."
  value       = merge(local.credentials, { chain = local.chain, also_trusted = local.also_trusted, dns_names = local.dns_names })
}

output "given_secrets" {
  description = "As JSON, what the inputs hold in confidence besides the roles' passwords, for a platform with external_credentials."
  value       = jsonencode(local.given_secrets)
  sensitive   = true
}

output "backup" {
  description = "The input backup with its defaults and without its secrets."
  value       = local.backup
}

output "retention_days" {
  description = "backup.retention_days with its default. Unlike the output backup, it does not depend on object_store, which can thus be made from it."
  value       = local.backup_policy.retention_days
}

output "backups_unencrypted" {
  description = "Whether backups are on and have no passphrase."
  value       = local.backup_policy.enabled && nonsensitive(var.backup.passphrase == null)
}

output "restore_from" {
  description = "The input restore_from with its defaults and without its secrets."
  value       = local.restore_from
}

output "scrape_targets" {
  description = "The agents and exporters, as target groups for Prometheus's file_sd_configs or static_configs."
  value       = local.scrape_targets
}

output "warnings" {
  description = "What is unwise in the inputs, though it works, for the platform's check block."
  value = local.max_wal_gb <= local.data_disk_gb / 2 ? [] : [
    "postgresql_settings: max_wal_size lets the WAL take more than half of the ${local.data_disk_gb} GB data disk. Lower it, remove it for an eighth of the disk, or use a larger disk."
  ]
}
