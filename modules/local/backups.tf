locals {
  backup_disk_gb = nonsensitive(try(coalesce(var.backup.disk_gb), 2 * var.machine.disk_gb))
}

# Made whether or not it is used, so that a change of backup needs no new witness. Nothing deletes it.
resource "terraform_data" "backup_disk" {
  triggers_replace = terraform_data.owner.id
  depends_on       = [terraform_data.network]

  provisioner "local-exec" {
    interpreter = concat(local.host, ["attach-source"])
    command     = try(module.cluster.restore_from.s3 == null, false) ? module.cluster.restore_from.name : "-"
    quiet       = true
  }

  provisioner "local-exec" {
    interpreter = concat(local.host, ["create-disk", "backup"])
    command     = local.backup_disk_gb
    quiet       = true
  }
}

resource "terraform_data" "backup_disk_size" {
  triggers_replace = { disk = terraform_data.backup_disk.id, gb = local.backup_disk_gb }
  depends_on       = [terraform_data.disk_size]

  provisioner "local-exec" {
    interpreter = concat(local.host, ["grow-disk", "backup", var.wait_timeout_seconds])
    command     = local.backup_disk_gb
    quiet       = true
  }
}

# Goes before the machines do, which a destroy switches off without warning.
resource "terraform_data" "last_wal" {
  input      = merge(local.identity, { archives = module.cluster.backup.enabled })
  depends_on = [terraform_data.converged]

  provisioner "local-exec" {
    when        = destroy
    interpreter = self.input.archives ? ["bash", "${path.module}/scripts/host", self.input.cluster, self.input.owner] : ["true"]
    command     = "last-wal"
    quiet       = true
  }
}

check "backups_are_encrypted" {
  assert {
    condition     = !module.cluster.backups_unencrypted
    error_message = "The backups are not encrypted: whoever can read the repository can read all data. Set backup.passphrase, and keep it outside the state."
  }
}
