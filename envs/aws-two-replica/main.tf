provider "aws" {
  region = var.region
}

module "vpc" {
  source = "../../modules/aws-vpc"

  name  = "pgkeel-${var.name}"
  cidr  = var.vpc_cidr
  zones = var.zones
  tags  = var.tags

  s3_regions = nonsensitive(try(var.restore_from.follow ? compact([var.restore_from.s3.region]) : [], []))

  # The way to the nodes, unless you bring your own.
  instance_connect = length(coalesce(var.operator_cidrs, [])) == 0 && var.instance_connect_endpoint == null
}

module "pgkeel" {
  source = "../../modules/aws"

  name                = var.name
  topology            = "two-replica"
  durability          = var.durability
  databases           = var.databases
  roles               = var.roles
  allowed_cidrs       = var.allowed_cidrs == null ? [var.vpc_cidr] : var.allowed_cidrs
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

  image                = var.image
  subnet_ids           = module.vpc.subnet_ids
  egress_cidrs         = [var.vpc_cidr]
  operator_cidrs       = var.operator_cidrs
  firewall             = var.firewall
  iam                  = var.iam
  machine              = var.machine
  kms_key_arn          = var.kms_key_arn
  tags                 = var.tags
  read_replicas        = var.read_replicas
  wait_for_convergence = var.wait_for_convergence
  wait_timeout_seconds = var.wait_timeout_seconds

  instance_connect_endpoint = var.instance_connect_endpoint == null ? module.vpc.instance_connect_endpoint : var.instance_connect_endpoint
}
