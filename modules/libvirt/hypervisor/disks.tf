resource "terraform_data" "disk" {
  for_each = local.machines

  triggers_replace = each.value.place_id
}

# Raw and allocated in full, so that a hypervisor that runs out of space does not stop the database.
resource "libvirt_volume" "data" {
  for_each = local.machines

  name     = "${each.key}-data.raw"
  pool     = libvirt_pool.cluster.name
  capacity = each.value.disk_gb * local.gib
  target   = { format = { type = "raw" } }

  lifecycle {
    ignore_changes       = all
    replace_triggered_by = [terraform_data.disk[each.key], libvirt_pool.cluster]
  }
}

# prevent_destroy cannot follow a variable. A guard goes before its disk and before all that the
# machines depend on, so it refuses while the cluster still serves. It follows the disk's
# replacement and not its id, so that a disk that is already lost can be made again. A read replica needs none.
resource "terraform_data" "guard" {
  for_each = { for name, machine in local.machines : name => machine if !machine.is_replica }

  input      = local.cluster.deletion_protection
  depends_on = [libvirt_domain.node, terraform_data.disk_made, var.guarded]

  lifecycle {
    replace_triggered_by = [libvirt_volume.data[each.key]]
  }

  provisioner "local-exec" {
    when    = destroy
    command = self.input ? "echo \"$REFUSAL\" >&2; false" : "true"
    quiet   = true
    environment = {
      REFUSAL = "deletion_protection is on, so the data disk of ${each.key} stays. To delete it, first apply with deletion_protection = false and nothing else changed."
    }
  }
}
