# `make reference` copies the inputs of modules/cluster into each platform, and those of a platform into its root
# modules in envs. A copy keeps the description, type and sensitivity, and is null by default unless it is required.
#
# This file holds the exceptions. Its blocks apply from top to bottom, to the callers whose folders match.
#   omit            inputs that the caller sets itself, or does not offer
#   variable        replaces description, default or nullable, and adds validations; with a type, it is a new input
#     note          is added to the description
#     required      removes the default

callers "modules/*" {
  omit = ["machines", "endpoint", "data_devices", "backup_devices", "object_store", "external_credentials", "read_replicas"]

  variable "name" {
    nullable = false
  }

  variable "ssh_authorized_keys" {
    description = "Public keys that may log in as admin, who has sudo. A change waits for scripts/roll, and the plan warns."
  }

  variable "deletion_protection" {
    description = "Refuse any apply or destroy that would delete a data disk, but for the removal of a read replica. A change counts once it has been applied."
    type        = bool
    default     = true
    nullable    = false
  }

  variable "wait_timeout_seconds" {
    description = "How long an apply waits for the nodes to boot, and then for them to form a healthy cluster. A change does nothing by itself."
    type        = number
    default     = 600
    nullable    = false

    validation {
      condition     = var.wait_timeout_seconds >= 1 && var.wait_timeout_seconds <= 86400 && var.wait_timeout_seconds % 1 == 0
      error_message = "wait_timeout_seconds: use a whole number from 1 to 86400."
    }
  }
}

callers "modules/local" {
  variable "name" {
    description = "Name of the cluster, unique on this machine. A change replaces the cluster and its data."
  }

  variable "allowed_cidrs" {
    description = "Networks from which clients may connect; by default only this machine. A change is reloaded."
    default     = null
  }

  variable "wait_timeout_seconds" {
    description = "How long an apply waits for the booted nodes to form a healthy cluster. A change does nothing by itself."
    default     = 180
  }
}

callers "modules/libvirt" {
  variable "name" {
    description = "Name of the cluster, unique on each of its hypervisors. A change replaces the cluster and its data."
  }

  variable "allowed_cidrs" {
    description = "Networks from which clients may connect; by default only the hypervisor, on the module's own network. A change is reloaded."
    default     = null

    validation {
      condition     = var.allowed_cidrs != null || var.bridge == null
      error_message = "allowed_cidrs has no default on a bridge. List the clients' networks, such as [\"10.0.0.0/16\"]."
    }
  }
}

callers "modules/aws" {
  variable "name" {
    description = "Name of the cluster. A change is refused."
  }

  variable "roles" {
    note = "The names must be known at plan time. Each login role gets a secret with its password, given or generated."
  }

  variable "allowed_cidrs" {
    description = "IPv4 networks from which clients may connect, known at plan time. A change updates the security groups, and is reloaded."
    nullable    = false

    validation {
      condition     = !anytrue([for cidr in var.allowed_cidrs : can(regex(":", cidr))])
      error_message = "allowed_cidrs: the nodes and the load balancer have only IPv4 addresses. Remove the IPv6 networks."
    }
  }

  variable "restore_from" {
    validation {
      condition     = try(var.restore_from.s3 != null, true)
      error_message = "restore_from.s3 is missing. Give the old cluster's output backup_repository, or find its bucket with `aws s3 ls`: the name starts with pgkeel- and the cluster's."
    }
  }

  variable "monitoring" {
    note = "The networks must be IPv4, and known at plan time."
  }

  variable "ssh_authorized_keys" {
    validation {
      condition     = length(base64encode(jsonencode(var.ssh_authorized_keys))) <= 16000
      error_message = "ssh_authorized_keys: EC2's user data has room for 12,000 bytes of keys. List fewer, or shorter ones such as Ed25519."
    }
  }

  variable "wait_timeout_seconds" {
    description = "How long an apply waits for the nodes to fetch their configuration, and then again for a healthy cluster. A change does nothing by itself."
  }
}

callers "envs/*" {
  variable "databases" {
    default = { app = { owner = "app" } }
  }

  variable "roles" {
    default = { app = {} }
  }
}

callers "envs/local" {
  variable "name" {
    default = "local"
  }

  variable "deletion_protection" {
    default = false
  }

  variable "image" {
    description = "Path of a rootfs.tar; by default the one from `make image`. A change waits for scripts/roll, and the plan warns."
    default     = null
  }
}

callers "envs/libvirt-*" {
  omit = ["topology", "placement", "placed_machines"]

  variable "image" {
    default = null
  }

  variable "libvirt_uri" {
    description = "Connection URI of the hypervisor. Changing it to another machine does not move the cluster."
    default     = "qemu:///system"
  }
}

callers "envs/libvirt-spread" {
  omit = ["libvirt_uri"]

  variable "libvirt_uris" {
    description = "Connection URIs of the three hypervisors. Changing one to another machine does not move its node."
    type        = object({ a = string, b = string, c = string })
  }

  variable "allowed_cidrs" {
    description = "Networks from which clients may connect. A change is reloaded."
    required    = true
  }

  variable "network_cidr" {
    description = "The nodes' IPv4 network, which is that of the bridge. A change replaces the cluster and its data."
    required    = true
  }

  variable "bridge" {
    description = "An existing bridge to join, with an address for each node. A new name or address replaces the nodes concerned and their data; after another change the plan warns."
    required    = true
  }

  variable "endpoint" {
    required = true
  }

  variable "read_replicas" {
    note = "The labels here are those of libvirt_uris, and the default is a."
  }
}

callers "envs/aws-*" {
  omit = ["topology", "subnet_ids", "egress_cidrs", "egress_ports"]

  variable "region" {
    description = "AWS region. A change does not move the cluster, so choose it once."
    type        = string
  }

  variable "zones" {
    description = "Three availability zones of that region, or fewer. A change replaces the subnets that it moves."
    type        = list(string)
  }

  variable "vpc_cidr" {
    description = "The new VPC's IPv4 network. A change replaces the VPC."
    type        = string
    default     = "10.42.0.0/22"
  }

  variable "allowed_cidrs" {
    description = "IPv4 networks from which clients may connect; by default the VPC. A change updates the security groups, and is reloaded."
    default     = null
  }

  variable "deletion_protection" {
    default = true
  }

  variable "operator_cidrs" {
    default = []
  }

  variable "tags" {
    description = "Tags for every resource. A change applies in place."
    default     = {}
  }
}
