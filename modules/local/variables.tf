variable "image" {
  description = "Path of the rootfs.tar from `make image`. A change waits for scripts/roll, and the plan warns."
  type        = string
  nullable    = false
}

variable "network_cidr" {
  description = "The nodes' private IPv4 network; by default a /24 derived from the name. A change replaces the cluster and its data."
  type        = string
  default     = null

  validation {
    condition = var.network_cidr == null || try(
      cidrsubnet(var.network_cidr, 0, 0) == var.network_cidr &&
      can(regex("^(10|172\\.(1[6-9]|2[0-9]|3[01])|192\\.168)\\..*/(1[6-9]|2[0-7])$", var.network_cidr)),
      false,
    )
    error_message = "network_cidr: use a private IPv4 network from /16 to /27 with no host bits, such as \"10.77.0.0/24\"."
  }
}

variable "endpoint" {
  description = "Where clients connect. The nodes move a floating address among themselves. With floating = false, the endpoints name the witness, and clients take the multi_host URI. A change reissues the certificates and is pushed to the nodes."
  type = object({
    floating = optional(bool, true)
  })
  default  = {}
  nullable = false
}

variable "machine" {
  description = "Size of each node: PostgreSQL's settings follow cpus and memory_mb, which are not enforced. A change of cpus or memory_mb waits for scripts/roll. Disks grow as the nodes reboot in turn, and cannot shrink."
  type = object({
    cpus      = optional(number, 1)
    memory_mb = optional(number, 1024)
    disk_gb   = optional(number, 4)
  })
  default  = {}
  nullable = false

  validation {
    condition     = alltrue([for size in values(var.machine) : size >= 1 && size % 1 == 0])
    error_message = "machine: cpus, memory_mb and disk_gb must be whole numbers, at least 1."
  }
}

variable "read_replicas" {
  description = "Further nodes that only serve reads, by name. Each has the size of machine, and an address that follows from its name, unless it has its own. A change adds or removes nodes, whatever deletion_protection says. A new address replaces that machine, and a new size waits for scripts/roll."
  type = map(object({
    address   = optional(string)
    cpus      = optional(number)
    memory_mb = optional(number)
  }))
  default  = {}
  nullable = false

  validation {
    condition = alltrue([
      for replica in var.read_replicas : alltrue([for size, least in { cpus = 1, memory_mb = 512 } : try(replica[size] >= least && replica[size] % 1 == 0, true)])
    ])
    error_message = "read_replicas: cpus takes a whole number of at least 1, and memory_mb one of at least 512."
  }
}
