locals {
  requested_machine = {
    # The checksum file saves reading the whole image on every plan.
    image_sha256        = try(substr(file("${var.image}.sha256"), 0, 64), filesha256(var.image), null)
    ssh_authorized_keys = var.ssh_authorized_keys
  }
  requested_machines = {
    for name in keys(local.nodes) : name => merge(local.requested_machine, {
      for size in ["cpus", "memory_mb"] : size => try(coalesce(var.read_replicas[name][size]), var.machine[size])
    })
  }
  outdated_machines = [for name, pin in terraform_data.pin : name if jsonencode(pin.input) != jsonencode(local.requested_machines[name])]
}

# What each machine was made with. Following the inputs would replace all machines at once.
resource "terraform_data" "pin" {
  for_each = local.nodes

  input            = local.requested_machines[each.key]
  triggers_replace = join(" ", compact([terraform_data.owner.id, lookup(local.replica_addresses, each.key, "")]))
  depends_on       = [terraform_data.network, terraform_data.major]

  lifecycle {
    ignore_changes = [input]

    precondition {
      condition     = local.requested_machine.image_sha256 != null
      error_message = "image: there is no file ${var.image}. Build it with `make image`."
    }
  }
}

resource "terraform_data" "machine" {
  for_each = local.nodes

  input            = local.identity
  triggers_replace = [terraform_data.pin[each.key].id, terraform_data.disk[each.key].id]
  depends_on       = [terraform_data.backup_disk]

  provisioner "local-exec" {
    interpreter = concat(local.host, ["create-machine"])
    command     = each.key
    quiet       = true

    # A sensitive value would hide the script's output. The environment is neither printed nor stored.
    environment = {
      PGKEEL_SECRET_machine = nonsensitive(base64gzip(jsonencode({
        address   = each.value.address
        mac       = each.value.mac
        uuid      = self.id
        image     = { path = abspath(var.image), sha256 = terraform_data.pin[each.key].input.image_sha256 }
        ssh       = module.cluster.ssh
        user_data = module.cluster.user_data[each.key]
        meta_data = yamlencode({ instance-id = self.id, local-hostname = each.key })
        network_config = yamlencode({
          version   = 2
          ethernets = { host0 = { addresses = ["${each.value.address}/${local.prefix_length}"] } }
        })
      })))
    }
  }

  provisioner "local-exec" {
    when        = destroy
    interpreter = ["bash", "${path.module}/scripts/host", self.input.cluster, self.input.owner, "remove-machine"]
    command     = each.key
    quiet       = true
  }
}

check "machines_match_their_inputs" {
  assert {
    condition     = length(local.outdated_machines) == 0
    error_message = "The image, the size or the SSH keys have changed since ${join(", ", local.outdated_machines)} were made. scripts/roll replaces them one at a time, on their old data disks."
  }
}
