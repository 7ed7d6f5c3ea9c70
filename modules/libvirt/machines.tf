locals {
  requested_machine = {
    # The checksum file saves reading the whole image on every plan.
    image_sha256        = try(substr(file("${var.image}.sha256"), 0, 64), filesha256(var.image), null)
    domain_type         = var.domain_type
    gateway             = local.gateway
    name_servers        = local.name_servers
    ntp_servers         = var.ntp_servers
    ssh_authorized_keys = var.ssh_authorized_keys
  }
  requested_machines = {
    for name in keys(local.nodes) : name => merge(local.requested_machine, {
      for size in ["cpus", "memory_mb"] : size => try(coalesce(var.read_replicas[name][size]), var.machine[size])
    })
  }

  # A plan needs no image unless it makes a machine.
  outdated_machines = [
    for name, pin in terraform_data.pin : name if jsonencode(pin.input) != jsonencode(merge(local.requested_machines[name], {
      image_sha256 = coalesce(local.requested_machine.image_sha256, pin.input.image_sha256)
    }))
  ]

  placement     = merge(var.placement, local.replica_placement)
  hypervisor_of = { for name in local.node_names : name => lookup(local.placement, name, "default") }

  guests = {
    for hypervisor in toset(concat(["default"], values(local.placement))) : hypervisor => {
      cluster = {
        # A pool for each label lets one hypervisor stand in for another that is lost.
        pool = length(var.placement) == 0 ? "pgkeel-${var.name}" : "pgkeel-${var.name}.${hypervisor}"

        name                = var.name
        storage_path        = var.storage_path
        image               = abspath(var.image)
        network             = one(libvirt_network.nat[*].name)
        bridge              = try(var.bridge.name, null)
        data_serial         = local.data_serial
        backup_serials      = local.backup_serials
        deletion_protection = var.deletion_protection
      }
      machines = {
        for name, pin in terraform_data.pin : name => {
          pin_id       = pin.id
          place_id     = terraform_data.place[name].id
          image_sha256 = pin.input.image_sha256
          domain_type  = pin.input.domain_type
          cpus         = pin.input.cpus
          memory_mb    = pin.input.memory_mb
          disk_gb      = terraform_data.disk_size[name].input
          mac          = local.nodes[name].mac
          is_replica   = contains(keys(var.read_replicas), name)
        } if local.hypervisor_of[name] == hypervisor
      }
      backups = { for name in ["witness"] : name => { disk_gb = local.backup_disk_gb, source = local.source } if local.hypervisor_of[name] == hypervisor }
      seeds   = { for name, seed in local.seeds : name => seed if local.hypervisor_of[name] == hypervisor }
    }
  }
}

# What each machine was made with. Following the inputs would replace all machines at once.
resource "terraform_data" "pin" {
  for_each = local.nodes

  input            = local.requested_machines[each.key]
  triggers_replace = terraform_data.place[each.key].id
  depends_on       = [terraform_data.major]

  lifecycle {
    ignore_changes = [input]

    postcondition {
      condition     = self.input.image_sha256 != null
      error_message = "image: there is no file ${var.image}. Build it with `make image-qcow2`."
    }
  }
}

module "hypervisor" {
  source = "./hypervisor"

  guests      = local.guests["default"]
  libvirt_uri = var.libvirt_uri
  guarded     = [for replica in terraform_data.read_replica : replica.id]
}

check "machines_match_their_inputs" {
  assert {
    condition     = length(local.outdated_machines) == 0
    error_message = "The image, the size or another setting of the machines has changed since ${join(", ", local.outdated_machines)} were made. scripts/roll replaces them one at a time, on their old data disks."
  }
}
