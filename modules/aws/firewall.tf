resource "aws_security_group" "nodes" {
  name        = "${local.id}-nodes"
  description = "pgkeel nodes"
  vpc_id      = local.vpc_id
  tags        = local.tags
}

resource "aws_security_group" "balancer" {
  name        = "${local.id}-balancer"
  description = "pgkeel load balancer"
  vpc_id      = local.vpc_id
  tags        = local.tags
}

locals {
  ports        = module.cluster.ports
  client_ports = toset(concat(["read_write", "read_only", "direct"], var.topology == "two-replica" ? ["balanced"] : []))
  # The balancer takes the clients of direct on PostgreSQL's own port, which on a node is in use.
  listener_ports = merge(local.ports, { direct = local.ports.postgresql })

  # The port of a webhook's URL, or of a bucket's endpoint, is no secret.
  outside_ports = toset(compact(flatten([
    "443",
    var.egress_ports,
    nonsensitive(try(tostring(coalesce(var.notifications.mail.port, 587)), "")),
    nonsensitive(try(regex("^https?://[^/?#]*:([0-9]+)(?:[/?#]|$)", var.notifications.webhook.url)[0], "")),
    nonsensitive(can(regex("^http://([^/?#]*@)?[^/?#:]+([/?#]|$)", var.notifications.webhook.url))) ? "80" : "",
    nonsensitive(try(regex(":([0-9]+)$", var.backup.s3.endpoint)[0], "")),
    nonsensitive(try(regex(":([0-9]+)$", var.restore_from.s3.endpoint)[0], "")),
    # After a cutover back to a pgkeel cluster, the poolers forward to its own.
    nonsensitive(var.import_from == null) ? [] : [nonsensitive(var.import_from.port), local.ports.read_write, local.ports.read_only],
  ])))

  security_groups = { nodes = aws_security_group.nodes.id, balancer = aws_security_group.balancer.id }

  # Each opens a way out of one group and into the other.
  inner_paths = merge(
    { "nodes to nodes: ssh" = { from = "nodes", to = "nodes", port = 22 } },
    { for name in ["postgresql", "agent", "direct_relay"] : "nodes to nodes: ${name}" => { from = "nodes", to = "nodes", port = local.ports[name] } },
    { "nodes to balancer: read_write" = { from = "nodes", to = "balancer", port = local.ports.read_write } },
    {
      for name in setunion(local.client_ports, ["health"]) :
      "balancer to nodes: ${name}" => { from = "balancer", to = "nodes", port = local.ports[name] }
    },
  )

  # The multi_host URI goes past the balancer.
  client_doors = merge(
    { for name in local.client_ports : "balancer: ${name}" => { to = "balancer", port = local.listener_ports[name] } },
    { "nodes: read_write" = { to = "nodes", port = local.ports.read_write } },
  )

  # Groups would narrow nothing if their networks were let in too.
  client_cidrs = toset(compact(coalesce(var.firewall.client_cidrs, length(var.firewall.client_groups) > 0 ? [] : var.allowed_cidrs)))

  entrances = merge(
    {
      for pair in setproduct(local.client_cidrs, keys(local.client_doors)) :
      "${pair[0]} to ${pair[1]}" => merge(local.client_doors[pair[1]], { cidr = pair[0] })
    },
    { for cidr in toset(var.operator_cidrs) : "${cidr} to nodes: ssh" => { cidr = cidr, to = "nodes", port = 22 } },
    {
      for cidr in toset(try(compact(var.monitoring.allowed_cidrs), [])) :
      "${cidr} to nodes: metrics" => { cidr = cidr, to = "nodes", port = local.ports.metrics }
    },
  )

  group_entrances = merge(
    {
      for pair in setproduct(keys(var.firewall.client_groups), keys(local.client_doors)) :
      "client ${pair[0]} to ${pair[1]}" => merge(local.client_doors[pair[1]], { group = var.firewall.client_groups[pair[0]] })
    },
    { for name, id in var.firewall.operator_groups : "operator ${name} to nodes: ssh" => { group = id, to = "nodes", port = 22 } },
    {
      for endpoint in var.instance_connect_endpoint[*] :
      "Instance Connect to nodes: ssh" => { group = endpoint.security_group_id, to = "nodes", port = 22 }
    },
  )

  exits = {
    for pair in setproduct(toset(var.egress_cidrs), local.outside_ports) :
    "nodes to ${pair[0]}: ${pair[1]}" => { cidr = pair[0], port = pair[1] }
  }
}

resource "aws_vpc_security_group_egress_rule" "inner" {
  #checkov:skip=CKV_AWS_23:Its Name tag describes it. moto drops the description of a rule between groups.
  for_each = local.inner_paths

  security_group_id            = local.security_groups[each.value.from]
  referenced_security_group_id = local.security_groups[each.value.to]
  ip_protocol                  = "tcp"
  from_port                    = each.value.port
  to_port                      = each.value.port
  tags                         = merge(local.tags, { Name = each.key })
}

resource "aws_vpc_security_group_ingress_rule" "inner" {
  #checkov:skip=CKV_AWS_23:Its Name tag describes it. moto drops the description of a rule between groups.
  for_each = local.inner_paths

  security_group_id            = local.security_groups[each.value.to]
  referenced_security_group_id = local.security_groups[each.value.from]
  ip_protocol                  = "tcp"
  from_port                    = each.value.port
  to_port                      = each.value.port
  tags                         = merge(local.tags, { Name = each.key })
}

resource "aws_vpc_security_group_ingress_rule" "entrance" {
  for_each = local.entrances

  description       = each.key
  security_group_id = local.security_groups[each.value.to]
  cidr_ipv4         = each.value.cidr
  ip_protocol       = "tcp"
  from_port         = each.value.port
  to_port           = each.value.port
  tags              = local.tags
}

resource "aws_vpc_security_group_ingress_rule" "group" {
  #checkov:skip=CKV_AWS_23:Its Name tag describes it. moto drops the description of a rule between groups.
  for_each = local.group_entrances

  security_group_id            = local.security_groups[each.value.to]
  referenced_security_group_id = each.value.group
  ip_protocol                  = "tcp"
  from_port                    = each.value.port
  to_port                      = each.value.port
  tags                         = merge(local.tags, { Name = each.key })
}

resource "aws_vpc_security_group_egress_rule" "exit" {
  for_each = local.exits

  description       = each.key
  security_group_id = aws_security_group.nodes.id
  cidr_ipv4         = each.value.cidr
  ip_protocol       = "tcp"
  from_port         = each.value.port
  to_port           = each.value.port
  tags              = local.tags
}

data "aws_ec2_managed_prefix_list" "s3" {
  name = "com.amazonaws.${data.aws_region.current.region}.s3"
}

# S3 keeps its public addresses behind a gateway endpoint, so no network of the VPC covers it.
resource "aws_vpc_security_group_egress_rule" "s3" {
  #checkov:skip=CKV_AWS_23:Its Name tag describes it. moto drops the description of a rule for a prefix list.
  security_group_id = aws_security_group.nodes.id
  prefix_list_id    = data.aws_ec2_managed_prefix_list.s3.id
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
  tags              = merge(local.tags, { Name = "nodes to S3" })
}
