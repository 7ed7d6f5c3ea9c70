locals {
  core_names = [for name in ["pg1", "pg2", "pg3", "witness"] : name if name != "pg3" || var.topology == "two-replica"]
  node_names = concat(local.core_names, keys(var.read_replicas))
}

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

  endpoint       = { host = local.endpoint_host, floating = var.endpoint.floating }
  data_devices   = { for name in local.node_names : name => "/dev/disk/by-id/virtio-${local.data_serial}" }
  backup_devices = local.backup_devices
  machines = {
    for name, node in local.nodes : name => {
      address   = node.address
      cpus      = terraform_data.pin[name].input.cpus
      memory_mb = terraform_data.pin[name].input.memory_mb
      disk_gb   = terraform_data.disk_size[name].input
      zone      = length(var.placement) == 0 ? "" : local.hypervisor_of[name]
    }
  }
}

check "the_inputs_are_wise" {
  assert {
    condition     = length(module.cluster.warnings) == 0
    error_message = join("\n", module.cluster.warnings)
  }
}
