provider "libvirt" {
  uri = var.libvirt_uri
}

module "pgkeel" {
  source = "../../modules/libvirt"

  name                = var.name
  topology            = "three-node"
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
  deletion_protection = var.deletion_protection

  libvirt_uri          = var.libvirt_uri
  image                = coalesce(var.image, "${path.module}/../../build/images/qcow2/pgkeel.qcow2")
  machine              = var.machine
  domain_type          = var.domain_type
  storage_path         = var.storage_path
  network_cidr         = var.network_cidr
  bridge               = var.bridge
  endpoint             = var.endpoint
  ntp_servers          = var.ntp_servers
  ssh_jump_host        = var.ssh_jump_host
  read_replicas        = var.read_replicas
  wait_timeout_seconds = var.wait_timeout_seconds
}
