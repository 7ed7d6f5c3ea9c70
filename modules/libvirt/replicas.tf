locals {
  # Names that differ only in a final number never meet, and no replica's address depends on another's.
  replica_addresses = {
    for name, replica in var.read_replicas : name => try(trimspace(replica.address), var.bridge.addresses[name], cidrhost(local.network_cidr, local.first_replica_number + (
      parseint(substr(sha256(replace(name, "/[0-9]+$/", "")), 0, 4), 16) + try(parseint(regex("[0-9]+$", name), 10), 0)
    ) % (min(pow(2, 32 - local.prefix_length), 256) - 1 - local.first_replica_number)))
  }
  first_replica_number = 21

  replica_address_problems = [
    for name, address in local.replica_addresses :
    "read_replicas[${jsonencode(name)}]: another node has ${address} too. Give the new one an address of its own."
    if length([for other in local.addresses : other if other == address]) > 1
  ]

  replica_placement = { for name, replica in var.read_replicas : name => replica.hypervisor if try(replica.hypervisor != null, false) }

  # An apply goes on without these if they are down.
  older_replicas = [for name, replica in terraform_data.replica_made : name if replica.input != plantimestamp()]
}

# Tells whether this plan makes the machine.
resource "terraform_data" "replica_made" {
  for_each = var.read_replicas

  input            = plantimestamp()
  triggers_replace = terraform_data.pin[each.key].id

  lifecycle {
    ignore_changes = [input]
  }
}

# Goes before its machine does, and lets the clients leave. See third_data_node for where the key is.
resource "terraform_data" "read_replica" {
  for_each = var.read_replicas

  input            = { cluster = var.name, environment = local.ssh_environment, machines = local.machines }
  triggers_replace = sensitive(module.cluster.ssh.private_key)

  provisioner "local-exec" {
    when        = destroy
    interpreter = ["bash", "${path.module}/scripts/nodes", self.input.cluster, "release-replica"]
    command     = each.key
    quiet       = true
    environment = merge(self.input.environment, { PGKEEL_SSH_KEY = nonsensitive(sensitive(base64gzip(self.triggers_replace))) })
  }
}
