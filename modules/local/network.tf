locals {
  name_hash = sha256(var.name)

  # The upper half of 10.0.0.0/8 is the less crowded one.
  network_cidr = coalesce(var.network_cidr, cidrsubnet("10.128.0.0/9", 15, parseint(substr(local.name_hash, 0, 4), 16) % 32768))

  prefix_length    = split("/", local.network_cidr)[1]
  host_address     = cidrhost(local.network_cidr, 1)
  endpoint_address = cidrhost(local.network_cidr, 10)
  mac_prefix       = join(":", concat(["02"], regexall("..", substr(local.name_hash, 0, 8))))

  core_nodes = {
    for name, number in { pg1 = 11, pg2 = 12, pg3 = 13, witness = 20 } : name => {
      address                 = cidrhost(local.network_cidr, number)
      mac                     = format("%s:%02x", local.mac_prefix, number)
    } if name != "pg3" || var.topology == "two-replica"
  }
  nodes = merge(local.core_nodes, {
    for name, address in local.replica_addresses :
    name => { address = address, mac = join(":", concat(["06"], regexall("..", substr(sha256("${var.name} ${address}"), 0, 10)))) }
  })
}

# Claims the name and the addresses on this machine, or fails having touched nothing.
resource "terraform_data" "network" {
  triggers_replace = terraform_data.owner.id

  lifecycle {
    precondition {
      condition     = length(local.replica_address_problems) == 0
      error_message = join("\n", local.replica_address_problems)
    }
  }

  provisioner "local-exec" {
    interpreter = concat(local.host, ["create-cluster"])
    command = jsonencode({
      name             = var.name
      root_module      = abspath(path.root)
      cidr             = local.network_cidr
      host_address     = local.host_address
      host_mac         = "${local.mac_prefix}:01"
      endpoint_address = local.endpoint_address
    })
    quiet = true
  }
}
