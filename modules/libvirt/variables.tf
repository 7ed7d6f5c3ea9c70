variable "image" {
  description = "Path of the pgkeel.qcow2 from `make image-qcow2`, on the machine that runs Terraform. A change waits for scripts/roll, and the plan warns."
  type        = string
  nullable    = false
}

variable "machine" {
  description = "Size of each node, and of its data disk. A change of cpus or memory_mb waits for scripts/roll. Disks are grown by hand, and cannot shrink."
  type = object({
    cpus      = optional(number, 2)
    memory_mb = optional(number, 4096)
    disk_gb   = optional(number, 32)
  })
  default  = {}
  nullable = false

  validation {
    condition     = alltrue([for size in values(var.machine) : size >= 1 && size % 1 == 0])
    error_message = "machine: cpus, memory_mb and disk_gb must be whole numbers, at least 1."
  }
}

variable "domain_type" {
  description = "kvm, or qemu to emulate where there is no KVM. A change waits for scripts/roll, and the plan warns."
  type        = string
  default     = "kvm"
  nullable    = false

  validation {
    condition     = contains(["kvm", "qemu"], var.domain_type)
    error_message = "domain_type: use \"kvm\", or \"qemu\" for emulation."
  }
}

variable "libvirt_uri" {
  description = "The provider's URI, with which virsh uploads the seeds and makes the witness's backup disk; by default as the provider's. A change does nothing by itself."
  type        = string
  default     = null
}

variable "storage_path" {
  description = "Folder on the hypervisors under which the cluster gets a storage pool, and its backup disk is kept. A change replaces the cluster and its data."
  type        = string
  default     = "/var/lib/libvirt/images"
  nullable    = false

  validation {
    condition     = can(regex("^(/[^/\\p{Cc}]+)+$", var.storage_path))
    error_message = "storage_path: use an absolute path with no slash at its end, such as \"/srv/libvirt\"."
  }
}

variable "network_cidr" {
  description = "The nodes' IPv4 network: that of the bridge, or by default a /24 derived from the name. A change replaces the cluster and its data."
  type        = string
  default     = null

  validation {
    condition = var.network_cidr == null || try(
      cidrsubnet(var.network_cidr, 0, 0) == var.network_cidr && can(regex("^[0-9.]+/([89]|1[0-9]|2[0-7])$", var.network_cidr)),
      false,
    )
    error_message = "network_cidr: use an IPv4 network from /8 to /27 with no host bits, such as \"10.77.0.0/24\"."
  }

  validation {
    condition     = var.network_cidr != null || var.bridge == null
    error_message = "network_cidr has no default on a bridge. Give the network that the bridge is in."
  }
}

variable "bridge" {
  description = "An existing bridge to join, with an address for each node, in place of a NAT network of the module's own. A new name or address replaces the nodes concerned and their data; after another change the plan warns."
  type = object({
    name         = string
    addresses    = map(string)
    gateway      = optional(string)
    name_servers = optional(list(string), [])
  })
  default = null

  validation {
    condition     = var.bridge == null || can(regex("^[^/:\\s]{1,15}$", var.bridge.name))
    error_message = "bridge.name: give the name of the interface on the hypervisor, such as \"br0\"."
  }

  validation {
    condition     = try(length(setsubtract(local.core_names, keys(var.bridge.addresses))) == 0, var.bridge == null)
    error_message = "bridge.addresses: give one for each of ${join(", ", local.core_names)}."
  }

  validation {
    condition     = alltrue([for server in try(var.bridge.name_servers, []) : can(cidrhost("${server}/32", 0))])
    error_message = "bridge.name_servers: give IP addresses."
  }
}

variable "endpoint" {
  description = "Where clients connect. The nodes move a floating address among themselves. With floating = false, host is your own balancer, or by default the witness. A change reissues the certificates and is pushed to the nodes."
  type = object({
    host     = optional(string)
    floating = optional(bool, true)
  })
  default  = {}
  nullable = false

  validation {
    condition     = var.endpoint.host != null || !var.endpoint.floating || var.bridge == null
    error_message = "endpoint.host has no default on a bridge. Give an unused address of its network, or set floating = false."
  }
}

variable "ntp_servers" {
  description = "The nodes' time servers; by default they follow the hypervisor's clock. A change waits for scripts/roll, and the plan warns."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for server in var.ntp_servers : can(regex("^[A-Za-z0-9][A-Za-z0-9.:-]*$", server))])
    error_message = "ntp_servers: give one host name or address in each entry."
  }
}

variable "placement" {
  description = "By node, a label for its hypervisor, if that is not the module's own. It needs a bridge. Moving a node replaces it and its data disk."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition     = length(setsubtract(keys(var.placement), ["pg1", "pg2", "pg3", "witness"])) == 0
    error_message = "placement: name only pg1, pg2, pg3 and witness. A read replica has its label in read_replicas."
  }

  validation {
    condition     = alltrue([for label in values(var.placement) : can(regex("^[A-Za-z0-9][A-Za-z0-9._-]*$", label))])
    error_message = "placement: a label takes letters, digits, dots, hyphens and underscores."
  }

  validation {
    condition     = length(var.placement) == 0 || var.bridge != null
    error_message = "placement needs a bridge that the hypervisors share: the module's own network ends at one hypervisor."
  }
}

variable "placed_machines" {
  description = "With placement, the output machines of each modules/libvirt/hypervisor. A change makes the apply wait for the cluster."
  type        = list(map(string))
  default     = []
  nullable    = false
}

variable "ssh_jump_host" {
  description = "[user@]host[:port] through which Terraform reaches the nodes, such as a remote hypervisor. A change does nothing by itself."
  type        = string
  default     = null

  validation {
    condition     = var.ssh_jump_host == null || can(regex("^[A-Za-z0-9_\\[][A-Za-z0-9_.@:\\[\\]-]*$", var.ssh_jump_host))
    error_message = "ssh_jump_host: write it like \"admin@kvm1.example.com\", or name a Host of your SSH configuration."
  }
}

variable "read_replicas" {
  description = "Further nodes that only serve reads, by name. Each has the size of machine, unless it has its own. On a bridge it needs an address, and where the nodes are spread, hypervisor is a label of placement. A change adds or removes nodes, whatever deletion_protection says. A new address or hypervisor replaces that node, and a new size waits for scripts/roll."
  type = map(object({
    address    = optional(string)
    hypervisor = optional(string)
    cpus       = optional(number)
    memory_mb  = optional(number)
  }))
  default  = {}
  nullable = false

  validation {
    condition = alltrue([
      for replica in var.read_replicas : alltrue([for size, least in { cpus = 1, memory_mb = 512 } : try(replica[size] >= least && replica[size] % 1 == 0, true)])
    ])
    error_message = "read_replicas: cpus takes a whole number of at least 1, and memory_mb one of at least 512."
  }

  validation {
    condition     = var.bridge == null || alltrue([for name, replica in var.read_replicas : can(trimspace(replica.address)) || can(var.bridge.addresses[name])])
    error_message = "read_replicas: an address has no default on a bridge. Give each replica an unused one, as in { address = \"10.0.0.31\" }."
  }

  # The first label would give the storage pool another name.
  validation {
    condition     = length(var.placement) > 0 || !anytrue([for replica in var.read_replicas : try(replica.hypervisor != null, false)])
    error_message = "read_replicas: hypervisor is only for a cluster that has a placement. Leave it out."
  }

  validation {
    condition     = alltrue([for replica in var.read_replicas : can(regex("^[A-Za-z0-9][A-Za-z0-9._-]*$", try(coalesce(replica.hypervisor), "default")))])
    error_message = "read_replicas: the label in hypervisor takes letters, digits, dots, hyphens and underscores."
  }
}
