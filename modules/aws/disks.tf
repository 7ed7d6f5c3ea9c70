locals {
  # The witness stores one row, and repmgr's events.
  witness_disk_gb = 8

  # NVMe numbers its devices in no fixed order, and gives the volume's id as the serial number.
  data_devices = {
    for name in local.nodes :
    name => "/dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_${replace(aws_ebs_volume.data[name].id, "-", "")}"
  }
}

# Terraform keeps no earlier value but this, so it is AWS that refuses any other shrinking.
resource "terraform_data" "first_disk_size" {
  for_each = local.nodes

  input = var.machine.disk_gb

  lifecycle {
    ignore_changes = [input]
  }
}

resource "aws_ebs_volume" "data" {
  for_each = local.nodes

  availability_zone = terraform_data.place[each.key].input.zone
  type              = "gp3"
  size              = each.key == "witness" ? local.witness_disk_gb : var.machine.disk_gb
  iops              = each.key == "witness" ? null : var.machine.disk_iops
  throughput        = each.key == "witness" ? null : var.machine.disk_throughput_mbps
  encrypted         = true
  kms_key_id        = local.kms_key_arn
  final_snapshot    = contains(local.core_nodes, each.key)
  tags              = merge(local.node_tags[each.key], { "pgkeel:volume" = "data" })

  # The final snapshot counts against this, and can take hours. The provider stores a new
  # time-out only along with another change, such as one of the tags.
  timeouts {
    delete = "24h"
  }

  # So a destroy that is cut short during the snapshots still has these, and needs no AMI to go on.
  depends_on = [terraform_data.image_changed, terraform_data.image_first_seen]

  lifecycle {
    precondition {
      condition     = each.key == "witness" || var.machine.disk_gb >= terraform_data.first_disk_size[each.key].input
      error_message = "machine.disk_gb: the data volume of ${each.key} cannot shrink. Restore the value."
    }
  }
}

# Unlike the volume itself, this also triggers a replacement when a volume that was lost is made anew.
resource "terraform_data" "volume" {
  for_each = local.nodes

  triggers_replace = aws_ebs_volume.data[each.key].id
}

resource "aws_volume_attachment" "data" {
  for_each = local.nodes

  instance_id = aws_instance.node[each.key].id
  volume_id   = aws_ebs_volume.data[each.key].id
  device_name = "/dev/sdf"

  # A mounted volume does not detach, and a clean shutdown of the primary lets a standby take over at once.
  stop_instance_before_detaching = true
}

# prevent_destroy cannot follow a variable. A guard goes before its volume and before all that it
# depends on, so it refuses while the cluster still serves. It does not depend on the cluster's
# health: a broken cluster must be able to give up its protection. A read replica needs none.
resource "terraform_data" "guard" {
  for_each = local.core_nodes

  input            = var.deletion_protection
  triggers_replace = aws_ebs_volume.data[each.key].id

  # The instances in turn depend on the secrets, the roles and the firewall.
  depends_on = [aws_volume_attachment.data, aws_lb_listener.endpoint, aws_lb_target_group_attachment.node]

  provisioner "local-exec" {
    when    = destroy
    command = self.input ? "echo \"$REFUSAL\" >&2; false" : "true"
    quiet   = true
    environment = {
      REFUSAL = "deletion_protection is on, so the data disk of ${each.key} stays. To delete it, first apply with deletion_protection = false and nothing else changed."
    }
  }
}
