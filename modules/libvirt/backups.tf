locals {
  backup_serials = { backup = "pgkeel-backup", source = "pgkeel-source" }
  backup_disk_gb = coalesce(nonsensitive(try(var.backup.disk_gb, null)), 2 * var.machine.disk_gb)

  # Backups of the cluster's own name are on its own backup disk.
  wanted_source = one([for source in [module.cluster.restore_from] : source.name if try(source.s3 == null && source.name != var.name, false)])
  source        = local.wanted_source == null ? null : terraform_data.first_witness.input == terraform_data.pin["witness"].id ? local.wanted_source : null

  backup_devices = {
    backup = "/dev/disk/by-id/virtio-${local.backup_serials.backup}"
    source = local.source == null ? null : "/dev/disk/by-id/virtio-${local.backup_serials.source}"
  }
}

# Only a cluster's first witness has anything to restore. Its successors do without a disk that may be gone by then.
resource "terraform_data" "first_witness" {
  input            = terraform_data.pin["witness"].id
  triggers_replace = [terraform_data.network.id, var.storage_path]

  lifecycle {
    ignore_changes = [input]
  }
}

# Goes before the machines do, which a destroy switches off without warning. See third_data_node for the key.
resource "terraform_data" "last_wal" {
  input            = { cluster = var.name, environment = local.ssh_environment, archives = module.cluster.backup.enabled }
  triggers_replace = sensitive(module.cluster.ssh.private_key)
  depends_on       = [terraform_data.converged]

  provisioner "local-exec" {
    when        = destroy
    interpreter = self.input.archives ? ["bash", "${path.module}/scripts/nodes", self.input.cluster] : ["true"]
    command     = "last-wal"
    quiet       = true
    environment = merge(self.input.environment, { PGKEEL_SSH_KEY = nonsensitive(sensitive(base64gzip(self.triggers_replace))) })
  }
}

check "backups_are_encrypted" {
  assert {
    condition     = !module.cluster.backups_unencrypted
    error_message = "The backups are not encrypted: whoever can read the repository can read all data. Set backup.passphrase, and keep it outside the state."
  }
}
