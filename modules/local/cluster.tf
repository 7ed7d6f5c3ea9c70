module "cluster" {
  source = "../cluster"

  name                = var.name
  topology            = var.topology
  durability          = var.durability
  databases           = var.databases
  roles               = var.roles
  allowed_cidrs       = var.allowed_cidrs == null ? ["${local.host_address}/32"] : var.allowed_cidrs
  postgresql_settings = var.postgresql_settings
  data_checksums      = var.data_checksums
  failover            = var.failover
  pooling             = var.pooling
  notifications       = var.notifications
  credentials         = var.credentials
  backup              = var.backup
  restore_from        = var.restore_from
  import_from         = var.import_from
  maintenance         = var.maintenance
  monitoring          = var.monitoring
  foreign_servers     = var.foreign_servers
  ssh_authorized_keys = var.ssh_authorized_keys
  read_replicas       = keys(var.read_replicas)

  endpoint = { host = var.endpoint.floating ? local.endpoint_address : local.nodes.witness.address, floating = var.endpoint.floating }
  machines = {
    for name, node in local.nodes : name => {
      address   = node.address
      cpus      = terraform_data.pin[name].input.cpus
      memory_mb = terraform_data.pin[name].input.memory_mb
      disk_gb   = var.machine.disk_gb
    }
  }
}

# Its id tells this state's cluster from another of the same name. It is made first and cannot
# fail, so it is never tainted, and its destroy sweeps up after whatever was.
resource "terraform_data" "owner" {
  input            = { cluster = var.name }
  triggers_replace = [var.name, local.network_cidr]

  provisioner "local-exec" {
    when        = destroy
    interpreter = ["bash", "${path.module}/scripts/host", self.input.cluster, self.id]
    command     = "remove-cluster"
    quiet       = true
  }
}

locals {
  # What a destroy provisioner, which sees only its own resource, needs to call scripts/host.
  identity = { cluster = var.name, owner = terraform_data.owner.id }

  # As an interpreter, so that no shell ever parses the arguments.
  host = ["bash", "${path.module}/scripts/host", var.name, terraform_data.owner.id]
}

check "the_inputs_are_wise" {
  assert {
    condition     = length(module.cluster.warnings) == 0
    error_message = join("\n", module.cluster.warnings)
  }
}
