module "cluster" {
  source = "../cluster"

  name                = var.name
  topology            = var.topology
  durability          = var.durability
  databases           = var.databases
  roles               = var.roles
  allowed_cidrs       = var.allowed_cidrs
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

  object_store = local.object_store
  endpoint     = { host = aws_lb.this.dns_name, floating = false }
  machines = {
    for name in local.nodes : name => {
      address   = aws_network_interface.node[name].private_ip
      zone      = terraform_data.place[name].input.zone
      cpus      = terraform_data.pin[name].input.cpus
      memory_mb = terraform_data.pin[name].input.memory_mb
      disk_gb   = aws_ebs_volume.data[name].size
    }
  }

  data_devices = local.data_devices

  external_credentials = {
    ssh_public_keys = {
      operator = module.ssh_public_key["operator"].text
      postgres = module.ssh_public_key["internal"].text
      hosts    = { for name in local.nodes : name => module.ssh_public_key[name].text }
    }
    files = {
      "/etc/pgkeel/source" = "${aws_secretsmanager_secret.cluster["manifest"].arn}\n"
      # The balancer forgets a connection after 350 s of silence, and pgpool takes its keepalive from the kernel.
      "/etc/sysctl.d/90-pgkeel-balancer.conf" = "net.ipv4.tcp_keepalive_time = 60\n"
    }
    commands = [
      ["systemctl", "restart", "systemd-sysctl.service"],
      ["systemctl", "enable", "--now", "--no-block", "pgkeel-fetch.timer"],
    ]
  }
}

# What cannot change without replacing every disk or machine at once.
resource "terraform_data" "foundation" {
  input = { name = var.name, kms_key_arn = var.kms_key_arn }

  lifecycle {
    ignore_changes = [input]

    postcondition {
      condition     = self.input.name == var.name
      error_message = "name: this cluster is called \"${self.input.name}\", and cannot be renamed. Restore the name."
    }
    postcondition {
      condition     = self.input.kms_key_arn == var.kms_key_arn
      error_message = "kms_key_arn: a volume cannot change its key. Restore the value ${jsonencode(self.input.kms_key_arn)}."
    }
  }
}

# Keeps clusters of the same name apart, also from the secrets that a destroyed one leaves for recovery.
resource "random_id" "cluster" {
  byte_length = 3
}

locals {
  id          = "pgkeel-${terraform_data.foundation.input.name}-${random_id.cluster.hex}"
  kms_key_arn = terraform_data.foundation.input.kms_key_arn

  data_nodes = toset(concat(["pg1", "pg2"], var.topology == "two-replica" ? ["pg3"] : []))
  core_nodes = setunion(local.data_nodes, ["witness"])
  nodes      = setunion(local.core_nodes, local.replicas)

  tags      = merge(var.tags, { Name = "pgkeel-${var.name}", "pgkeel:cluster" = var.name })
  node_tags = { for name in local.nodes : name => merge(local.tags, { Name = "pgkeel-${var.name}-${name}", "pgkeel:node" = name }) }
}

check "the_inputs_are_wise" {
  assert {
    condition     = length(module.cluster.warnings) == 0
    error_message = join("\n", module.cluster.warnings)
  }
}
