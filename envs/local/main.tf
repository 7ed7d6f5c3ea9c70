module "pgkeel" {
  source = "../../modules/local"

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
  deletion_protection = var.deletion_protection

  image                = coalesce(var.image, "${path.module}/../../build/images/container/rootfs.tar")
  network_cidr         = var.network_cidr
  endpoint             = var.endpoint
  machine              = var.machine
  read_replicas        = var.read_replicas
  wait_timeout_seconds = var.wait_timeout_seconds
}
