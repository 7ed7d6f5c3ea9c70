locals {
  replicas = toset(keys(var.read_replicas))

  replica_zones = { for name, replica in var.read_replicas : name => lower(trimspace(replica.zone)) if try(replica.zone != null, false) }

  # Names that end in consecutive numbers take the zones in turn, and no replica's zone depends on another's.
  replica_subnets = {
    for name in local.replicas : name => contains(keys(local.replica_zones), name) ? try(index(data.aws_subnet.given[*].availability_zone, local.replica_zones[name]), 0) : (
      parseint(substr(sha256(replace(name, "/[0-9]+$/", "")), 0, 4), 16) + try(parseint(regex("[0-9]+$", name), 10), 0)
    ) % length(var.subnet_ids)
  }

  # An apply goes on without these if they are down.
  older_replicas = setsubtract(local.replicas, local.new_machines)
}
