data "aws_subnet" "given" {
  count = length(var.subnet_ids)

  id = var.subnet_ids[count.index]
}

# A caller's depends_on can put that read off until apply, and an unknown VPC would replace the security groups.
resource "terraform_data" "vpc" {
  input = data.aws_subnet.given[0].vpc_id

  lifecycle {
    ignore_changes = [input]
  }
}

locals {
  vpc_id = terraform_data.vpc.input

  # Nodes take a zone each in this order, and the rest share the last. So pg1, the first primary, is alone in
  # its zone, and no zone but the witness's holds two nodes: a failover needs the witness and every standby.
  core_subnets = { for rank, name in ["pg1", "pg2", "witness", "pg3"] : name => min(rank, length(var.subnet_ids) - 1) }
  wanted_places = {
    for name, subnet in merge(local.core_subnets, local.replica_subnets) :
    name => { subnet_id = var.subnet_ids[subnet], zone = data.aws_subnet.given[subnet].availability_zone }
  }
  misplaced_nodes = [for name, place in terraform_data.place : name if place.input.subnet_id != local.wanted_places[name].subnet_id]
}

# Where each node was made. Its volume cannot follow it to another zone.
resource "terraform_data" "place" {
  for_each = local.nodes

  input = local.wanted_places[each.key]

  lifecycle {
    ignore_changes = [input]

    precondition {
      condition     = length(distinct(data.aws_subnet.given[*].vpc_id)) == 1
      error_message = "subnet_ids: the subnets are in different VPCs. List those of one."
    }
    precondition {
      condition     = length(distinct(data.aws_subnet.given[*].availability_zone)) == length(var.subnet_ids)
      error_message = "subnet_ids: two subnets share a zone. List one for each zone."
    }
    precondition {
      condition     = contains(keys(local.replica_zones), each.key) ? contains(data.aws_subnet.given[*].availability_zone, local.replica_zones[each.key]) : true
      error_message = "read_replicas: no subnet is in the zone of ${each.key}. Choose from ${join(", ", data.aws_subnet.given[*].availability_zone)}."
    }
    postcondition {
      condition     = self.input.zone == lookup(local.replica_zones, each.key, self.input.zone)
      error_message = "read_replicas: ${each.key} and its data are in ${self.input.zone}. To move it, give it a new name."
    }
    postcondition {
      condition     = contains(var.subnet_ids, self.input.subnet_id)
      error_message = "subnet_ids: ${each.key} and its data are in ${self.input.subnet_id}. Keep that subnet in the list."
    }
  }
}

# An interface of its own keeps a node's address when its instance is replaced.
resource "aws_network_interface" "node" {
  for_each = local.nodes

  subnet_id       = terraform_data.place[each.key].input.subnet_id
  security_groups = concat([aws_security_group.nodes.id], var.firewall.extra_node_groups)
  tags            = local.node_tags[each.key]
}

check "nodes_are_in_their_zones" {
  assert {
    condition     = length(local.misplaced_nodes) == 0
    error_message = "subnet_ids has changed since ${join(", ", local.misplaced_nodes)} were made. They stay in their subnets, with their data."
  }
}
