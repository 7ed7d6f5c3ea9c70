resource "terraform_data" "disk" {
  for_each = local.nodes

  input            = merge(local.identity, { size_gb = var.machine.disk_gb })
  triggers_replace = terraform_data.owner.id
  depends_on       = [terraform_data.network]

  lifecycle {
    ignore_changes = [input]
  }

  provisioner "local-exec" {
    interpreter = concat(local.host, ["create-disk", each.key])
    command     = self.input.size_gb
    quiet       = true
  }

  provisioner "local-exec" {
    when        = destroy
    interpreter = ["bash", "${path.module}/scripts/host", self.input.cluster, self.input.owner, "remove-disk"]
    command     = each.key
    quiet       = true
  }
}

# Terraform keeps no earlier value but the first, so the script refuses any other shrinking.
resource "terraform_data" "disk_size" {
  for_each = local.nodes

  triggers_replace = { disk = terraform_data.disk[each.key].id, gb = var.machine.disk_gb }
  depends_on       = [terraform_data.converged]

  lifecycle {
    precondition {
      condition     = var.machine.disk_gb >= terraform_data.disk[each.key].input.size_gb
      error_message = "machine.disk_gb: the data disk of ${each.key} cannot shrink. Restore the value."
    }
  }

  provisioner "local-exec" {
    interpreter = concat(local.host, ["grow-disk", each.key, var.wait_timeout_seconds])
    command     = var.machine.disk_gb
    quiet       = true
  }
}

# prevent_destroy cannot follow a variable. A guard goes before its disk and before all that it
# depends on, so it refuses while the cluster still serves. It does not depend on the cluster's
# health: a broken cluster must be able to give up its protection. A read replica needs none.
resource "terraform_data" "guard" {
  for_each = local.core_nodes

  input            = var.deletion_protection
  triggers_replace = terraform_data.disk[each.key].id
  depends_on       = [module.cluster, terraform_data.machine, terraform_data.third_data_node, terraform_data.read_replica]

  provisioner "local-exec" {
    when    = destroy
    command = self.input ? "echo \"$REFUSAL\" >&2; false" : "true"
    quiet   = true
    environment = {
      REFUSAL = "deletion_protection is on, so the data disk of ${each.key} stays. To delete it, first apply with deletion_protection = false and nothing else changed."
    }
  }
}
