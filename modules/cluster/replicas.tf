variable "read_replicas" {
  description = "From the platform: the names of the read replicas. A change adds or removes nodes."
  type        = set(string)
  default     = []
  nullable    = false

  validation {
    condition = alltrue([for name in var.read_replicas : can(regex(local.replica_name, name))])
    error_message = join("\n", [
      for name in var.read_replicas :
      "read_replicas: ${jsonencode(name)} cannot be a host's name. Use up to 15 lower-case letters, digits and inner hyphens, with a letter first, such as \"replica1\"."
      if !can(regex(local.replica_name, name))
    ])
  }

  validation {
    condition     = length(setintersection(var.read_replicas, local.taken_names)) == 0
    error_message = "read_replicas: pgkeel has its own use for the name ${join(" and ", setintersection(var.read_replicas, local.taken_names))}. Choose another, such as \"replica1\"."
  }

  # The image has a pgbouncer process for each.
  validation {
    condition     = length(var.read_replicas) <= 6
    error_message = "read_replicas has ${length(var.read_replicas)} entries. Give at most 6, and make them larger instead."
  }
}

locals {
  # Also that of a network interface on the local platform.
  replica_name = "^[a-z]([a-z0-9-]{0,13}[a-z0-9])?$"

  taken_names = flatten([
    ["pg1", "pg2", "pg3", "witness", "pgkeel-nobody", "localhost", "ip6-localhost", "ip6-loopback"],
    # The local platform's disks, control groups and interfaces.
    ["backup", "source", "converge", "tasks", "host", "switch", "lo", "all", "default"],
    # The secrets on AWS.
    ["authority", "given", "internal", "manifest", "operator"],
  ])

  # From the name alone, so that no other replica's coming or going changes it.
  replica_ids = { for name in var.read_replicas : name => 1000 + parseint(substr(sha256(name), 0, 7), 16) }

  # The agent counts the same way: two for each node while it is cloned. Two more are left for logical replication.
  followers          = length([for member in local.members : member if member.kind != "witness"]) - 1
  wal_senders_needed = 2 * local.followers + 2
  wal_senders        = try(parseint(local.settings[""].max_wal_senders, 10), 10)

  replica_problems = flatten([
    [for id, names in { for name, id in local.replica_ids : id => name... } :
      "read_replicas: ${join(" and ", names)} would get the same node id. Rename the new one." if length(names) > 1
    ],
    length(var.read_replicas) > 0 && local.wal_senders < local.wal_senders_needed ? [
      "read_replicas: ${length(var.read_replicas)} of them need ${local.wal_senders_needed} WAL senders in this topology, and max_wal_senders is ${local.wal_senders}. Set postgresql_settings.max_wal_senders to at least ${local.wal_senders_needed}, which restarts the nodes in turn."
    ] : [],
  ])
}
