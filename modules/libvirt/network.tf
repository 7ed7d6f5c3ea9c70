locals {
  name_hash = sha256(var.name)

  # The lower half of 10.0.0.0/8 is the more crowded one.
  network_cidr  = coalesce(var.network_cidr, cidrsubnet("10.128.0.0/9", 15, parseint(substr(local.name_hash, 4, 4), 16) % 32768))
  prefix_length = split("/", local.network_cidr)[1]
  host_address  = cidrhost(local.network_cidr, 1)
  host_numbers  = { pg1 = 11, pg2 = 12, pg3 = 13, witness = 20 }

  core_addresses = {
    for name in local.core_names :
    name => var.bridge == null ? cidrhost(local.network_cidr, local.host_numbers[name]) : var.bridge.addresses[name]
  }
  addresses = merge(local.core_addresses, local.replica_addresses)

  # From the address too, so that two clusters of one name can share a network.
  nodes = {
    for name, address in local.addresses : name => {
      address = address
      mac     = join(":", concat(["02"], regexall("..", substr(sha256("${var.name} ${address}"), 0, 10))))
    }
  }

  gateway      = var.bridge == null ? local.host_address : var.bridge.gateway
  name_servers = var.bridge == null ? tolist([local.host_address]) : var.bridge.name_servers

  # Every node runs the poolers, and the witness is the one that a failover does not take away.
  endpoint_host = coalesce(var.endpoint.host, var.endpoint.floating ? cidrhost(local.network_cidr, 10) : local.addresses.witness)

  addresses_in_network = merge(
    { for name, address in local.core_addresses : "bridge.addresses.${name}" => address },
    { for name, address in local.replica_addresses : "read_replicas.${name}.address" => address },
    local.gateway == null ? {} : { "bridge.gateway" = local.gateway },
    var.endpoint.floating ? { "endpoint.host" = local.endpoint_host } : {},
  )
  address_problems = flatten([
    for input, address in local.addresses_in_network :
    try(cidrsubnet("${address}/${local.prefix_length}", 0, 0) != local.network_cidr, true) ? ["${input}: ${jsonencode(address)} is no address in ${local.network_cidr}. Change it, or network_cidr."] :
    contains([cidrhost(local.network_cidr, 0), cidrhost(local.network_cidr, -1)], address) ? ["${input}: ${address} is the network's first or last address, which no host can have. Choose another."] :
    address == local.gateway && input != "bridge.gateway" ? ["${input}: ${address} is the gateway's. Choose an unused address."] : []
  ])
}

# The provider can update neither a network nor a volume, so such resources are replaced by way of a terraform_data.
resource "terraform_data" "network" {
  triggers_replace = [var.name, local.network_cidr, try(var.bridge.name, null)]

  lifecycle {
    precondition {
      condition     = length(local.address_problems) == 0
      error_message = join("\n", local.address_problems)
    }
    precondition {
      condition     = length(local.replica_address_problems) == 0
      error_message = join("\n", local.replica_address_problems)
    }
  }
}

resource "libvirt_network" "nat" {
  count = var.bridge == null ? 1 : 0

  name      = "pgkeel-${var.name}"
  autostart = true
  forward   = { mode = "nat" }
  ips       = [{ address = local.host_address, prefix = local.prefix_length }]

  # The spanning tree would hold back a new port, and there are no loops to find.
  bridge = { stp = "off" }

  lifecycle {
    ignore_changes       = all
    replace_triggered_by = [terraform_data.network]
  }
}
