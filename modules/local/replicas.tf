locals {
  # Names that differ only in a final number never meet, and no replica's address depends on another's.
  replica_addresses = {
    for name, replica in var.read_replicas : name => try(trimspace(replica.address), cidrhost(local.network_cidr, local.first_replica_number + (
      parseint(substr(sha256(replace(name, "/[0-9]+$/", "")), 0, 4), 16) + try(parseint(regex("[0-9]+$", name), 10), 0)
    ) % (min(pow(2, 32 - local.prefix_length), 256) - 1 - local.first_replica_number)))
  }
  first_replica_number = 21

  replica_address_problems = flatten([
    for name, address in local.replica_addresses : formatlist("read_replicas[%q]: %s", name, compact([
      try(cidrsubnet("${address}/${local.prefix_length}", 0, 0) != local.network_cidr || cidrhost("${address}/32", 0) != address, true) ?
      "${jsonencode(address)} is no address in ${local.network_cidr}. Change it, or leave it out." :
      contains([for number in concat([-1], range(local.first_replica_number)) : cidrhost(local.network_cidr, number)], address) ?
      "${address} is reserved. Choose one from ${cidrhost(local.network_cidr, local.first_replica_number)} to ${cidrhost(local.network_cidr, -2)}." :
      length([for other in local.replica_addresses : other if other == address]) > 1 ?
      "another replica has ${address} too. Give the new one an address of its own, or another name." : ""
    ]))
  ])

  # An apply goes on without these if they are down.
  older_replicas = [for name, replica in terraform_data.read_replica : name if replica.input.planned != plantimestamp()]
}

# Goes before its machine does, and lets the clients leave. It also tells whether this plan makes that machine.
resource "terraform_data" "read_replica" {
  for_each = var.read_replicas

  input            = merge(local.identity, { planned = plantimestamp() })
  triggers_replace = terraform_data.machine[each.key].id

  lifecycle {
    ignore_changes = [input]
  }

  provisioner "local-exec" {
    when        = destroy
    interpreter = ["bash", "${path.module}/scripts/host", self.input.cluster, self.input.owner, "release-replica"]
    command     = each.key
    quiet       = true
  }
}
