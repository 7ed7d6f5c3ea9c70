data "aws_ec2_instance_type" "requested" {
  for_each = local.nodes

  instance_type = each.key == "witness" ? var.machine.witness_instance_type : try(trimspace(var.read_replicas[each.key].instance_type), var.machine.instance_type)

  lifecycle {
    postcondition {
      condition     = self.hypervisor != "xen"
      error_message = "machine: ${self.instance_type} has no NVMe volumes, by which a node finds its data. Choose a Nitro type, such as m6i.large."
    }
    postcondition {
      condition     = contains(self.supported_architectures, "x86_64")
      error_message = "machine: ${self.instance_type} is ${join(" or ", self.supported_architectures)}, and the image is x86_64. Choose a type such as m6i.large."
    }
  }
}

data "aws_ec2_instance_type_offerings" "requested" {
  for_each = local.nodes

  location_type = "availability-zone"

  filter {
    name   = "instance-type"
    values = [data.aws_ec2_instance_type.requested[each.key].instance_type]
  }
}

locals {
  root_disk_gb = 20

  requested_machines = {
    for name, type in data.aws_ec2_instance_type.requested : name => {
      image               = var.image
      instance_type       = type.instance_type
      cpus                = type.default_vcpus
      memory_mb           = type.memory_size
      ssh_authorized_keys = var.ssh_authorized_keys
    }
  }
  outdated_machines = [
    for name, pin in terraform_data.pin : name
    if anytrue([for key, value in local.requested_machines[name] : jsonencode(pin.input[key]) != jsonencode(value)])
  ]

  # Those that this plan makes. The pins of the first release have no time.
  new_machines = [for name, pin in terraform_data.pin : name if lookup(pin.input, "planned", "") == plantimestamp()]

  # The first release kept a machine when its volume was replaced.
  machines_without_volume = [
    for name, instance in aws_instance.node : name
    if !strcontains(nonsensitive(instance.user_data), base64encode("${local.data_devices[name]}\n"))
  ]
}

# What each machine was made with. Following the inputs would replace all machines at once.
resource "terraform_data" "pin" {
  for_each = local.nodes

  input = merge(local.requested_machines[each.key], { planned = plantimestamp() })

  lifecycle {
    ignore_changes = [input]

    # User data names the volume, and only a first boot reads it.
    replace_triggered_by = [terraform_data.volume[each.key].id]

    postcondition {
      condition = (
        contains(data.aws_ec2_instance_type_offerings.requested[each.key].locations, terraform_data.place[each.key].input.zone) ||
        lookup(self.input, "planned", "") != plantimestamp() && self.input.instance_type == local.requested_machines[each.key].instance_type
      )
      error_message = "machine: AWS does not offer ${local.requested_machines[each.key].instance_type} in ${terraform_data.place[each.key].input.zone}, the zone of ${each.key}. Choose another type."
    }
  }
}

resource "aws_instance" "node" {
  #checkov:skip=CKV_AWS_126:Detailed monitoring costs extra, and says nothing of the database.
  #checkov:skip=CKV_AWS_135:Nitro instances, which the module requires, are always EBS-optimized.
  for_each = local.nodes

  ami                  = terraform_data.pin[each.key].input.image
  instance_type        = terraform_data.pin[each.key].input.instance_type
  availability_zone    = terraform_data.place[each.key].input.zone
  iam_instance_profile = aws_iam_instance_profile.node[each.key].name
  user_data            = module.cluster.user_data[each.key]
  tags                 = local.node_tags[each.key]

  primary_network_interface {
    network_interface_id = aws_network_interface.node[each.key].id
  }

  root_block_device {
    volume_type = "gp3"
    volume_size = local.root_disk_gb
    encrypted   = true
    kms_key_id  = local.kms_key_arn
    tags        = local.node_tags[each.key]
  }

  metadata_options {
    http_endpoint               = "enabled"
    http_tokens                 = "required"
    http_put_response_hop_limit = 1
  }

  # A first boot finds its configuration published, readable and within reach.
  depends_on = [
    terraform_data.image_is_usable,
    terraform_data.rules_fit,
    aws_secretsmanager_secret_version.manifest,
    aws_iam_role_policy.node,
    aws_vpc_security_group_egress_rule.exit,
    aws_vpc_security_group_egress_rule.inner,
    aws_vpc_security_group_egress_rule.s3,
    aws_vpc_security_group_ingress_rule.entrance,
    aws_vpc_security_group_ingress_rule.group,
    aws_vpc_security_group_ingress_rule.inner,
  ]

  lifecycle {
    # A change of user data would stop every instance at once.
    ignore_changes       = [user_data]
    replace_triggered_by = [terraform_data.pin[each.key].id]
  }
}

check "machines_match_their_inputs" {
  assert {
    condition     = length(local.outdated_machines) == 0
    error_message = "The image, the instance type or the SSH keys have changed since ${join(", ", local.outdated_machines)} were made. scripts/roll replaces them one at a time, on their old data disks."
  }
}

check "machines_know_their_volumes" {
  assert {
    condition     = length(local.machines_without_volume) == 0
    error_message = "The user data of ${join(", ", local.machines_without_volume)} names a volume that has been replaced. Apply with -replace on that node's terraform_data.pin."
  }
}
