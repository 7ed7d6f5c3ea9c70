locals {
  members = merge(
    {
      pg1     = { id = 1, kind = "data" }
      pg2     = { id = 2, kind = "data" }
      witness = { id = 100, kind = "witness" }
    },
    var.topology == "two-replica" ? { pg3 = { id = 3, kind = "data" } } : {},
    { for name, id in local.replica_ids : name => { id = id, kind = "replica" } },
  )

  nodes = { for name, member in local.members : name => merge(member, var.machines[name]) }

  ports = merge(
    { postgresql = 5432, read_write = 6432, read_only = 6433, balanced = 9999, agent = 7432, metrics = 7434 },
    var.endpoint.floating ? {} : { health = 7433 },
  )

  # Where a load balancer sends the clients of direct, and where the nodes pass them on to the primary. The agent knows these.
  direct_ports = merge({ direct_relay = 5434 }, var.endpoint.floating ? {} : { direct = 5433 })

  # With neither a floating address nor a balancer, PostgreSQL's port at the endpoint is that of the witness's own server.
  # AWS has a balancer, and a first plan there knows no address.
  endpoint_is_a_node = local.keeps_credentials ? contains(values(local.nodes)[*].address, var.endpoint.host) && !var.endpoint.floating : false
  endpoint_ports     = merge(local.ports, { direct = local.endpoint_is_a_node ? local.direct_ports.direct : local.ports.postgresql })

  endpoints = {
    for name in concat(["read_write", "read_only", "direct"], var.topology == "two-replica" ? ["balanced"] : []) :
    name => { host = var.endpoint.host, port = local.endpoint_ports[name] }
  }

  databases = {
    for name, database in var.databases :
    name => { owner = database.owner, extensions = distinct(compact(database.extensions)), locale = try(trimspace(database.locale), null) }
  }

  # Only passwords are secret. The trip through JSON also sheds marks on nested values, which nonsensitive alone keeps.
  roles = jsondecode(nonsensitive(jsonencode({
    for name, role in var.roles : name => {
      login            = role.login
      createdb         = role.createdb
      createrole       = role.createrole
      replication      = role.replication
      admin            = role.admin
      connection_limit = role.connection_limit
      member_of        = distinct(compact(role.member_of))
      databases        = distinct(compact(role.databases))
    } if role != null
  })))

  notifications = jsondecode(nonsensitive(jsonencode({
    mail           = try({ for name in ["host", "port", "starttls", "username", "from", "to"] : name => var.notifications.mail[name] }, null)
    ca_certificate = var.notifications.ca_certificate
  })))

  # Left out unless it is used, like the later fields below.
  import = { for field, value in { import_from = local.import_from } : field => value if nonsensitive(var.import_from != null) }

  spec = merge(local.import, {
    format         = 1
    name           = var.name
    topology       = var.topology
    durability     = var.durability
    data_checksums = var.data_checksums
    failover       = var.failover
    nodes          = local.nodes
    endpoint       = var.endpoint
    ports          = local.ports
    allowed_cidrs  = distinct([for cidr in var.allowed_cidrs : try(cidrsubnet(cidr, 0, 0), cidr)])
    pooling        = var.pooling
    notifications  = local.notifications
    backup         = merge(local.backup, { id = random_id.backup.hex })
    maintenance    = var.maintenance
    monitoring     = local.monitoring

    postgresql_settings = local.settings[""]

    # The agents of the first release refuse a field that they do not know, so the later ones are left out unless they are used.
    restore_from = try({ for field, value in local.restore_from : field => value if !contains(["as_of", "follow"], field) || !contains(["null", "false"], jsonencode(value)) }, null)
    databases    = { for name, database in local.databases : name => { for field, value in database : field => value if field != "locale" || value != null } }
    roles = {
      for name, role in local.roles : name => merge(
        { for field, value in role : field => value if !contains(["createrole", "replication", "admin"], field) || value == true },
        { for field, value in { settings = local.settings[name] } : field => value if length(value) > 0 },
      )
    }
  })
}
