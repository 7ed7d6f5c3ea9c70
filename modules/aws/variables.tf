variable "image" {
  description = "Id of the AMI that Packer built; it must exist whenever a machine is made. A change waits for scripts/roll, and the plan warns."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^ami-[0-9a-f]{8,17}$", var.image))
    error_message = "image: give the id of an AMI, such as \"ami-0123456789abcdef0\"."
  }
}

variable "subnet_ids" {
  description = "Private subnets of one VPC, each in a zone of its own; three let the cluster survive any zone. The load balancer follows a change, and existing nodes stay where they are."
  type        = list(string)
  nullable    = false

  validation {
    condition     = length(var.subnet_ids) > 0
    error_message = "subnet_ids is empty. List one private subnet for each zone."
  }
}

variable "machine" {
  description = "Instance types, and the gp3 volume of each data node. A change of type waits for scripts/roll, and the plan warns. Volumes change in place, and cannot shrink."
  type = object({
    instance_type         = optional(string, "m6i.large")
    witness_instance_type = optional(string, "t3.small")
    disk_gb               = optional(number, 100)
    disk_iops             = optional(number, 3000)
    disk_throughput_mbps  = optional(number, 125)
  })
  default  = {}
  nullable = false

  validation {
    condition     = var.machine.disk_gb >= 2 && var.machine.disk_gb % 1 == 0
    error_message = "machine.disk_gb: use a whole number of at least 2."
  }

  validation {
    condition     = var.machine.disk_iops >= 3000 && var.machine.disk_iops <= max(3000, 500 * var.machine.disk_gb) && var.machine.disk_iops % 1 == 0
    error_message = "machine.disk_iops: gp3 takes a whole number from 3000 up to 500 for each GB."
  }

  validation {
    condition     = var.machine.disk_throughput_mbps >= 125 && var.machine.disk_throughput_mbps <= var.machine.disk_iops / 4 && var.machine.disk_throughput_mbps % 1 == 0
    error_message = "machine.disk_throughput_mbps: gp3 takes a whole number from 125 up to a quarter of disk_iops."
  }
}

variable "kms_key_arn" {
  description = "KMS key for all volumes, secrets and the bucket; by default the keys that EBS, Secrets Manager and S3 keep themselves. A change is refused."
  type        = string
  default     = null

  validation {
    condition     = var.kms_key_arn == null || can(regex("^arn:[a-z-]+:kms:[a-z0-9-]+:[0-9]{12}:key/", var.kms_key_arn))
    error_message = "kms_key_arn: give the ARN of the key itself, not its id or an alias."
  }
}

variable "operator_cidrs" {
  description = "IPv4 networks from which SSH is open, known at plan time. A change updates the security group."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for cidr in var.operator_cidrs : can(cidrnetmask(cidr)) && try(cidrsubnet(cidr, 0, 0) == cidr, false)])
    error_message = "operator_cidrs: give IPv4 networks with no host bits, such as \"10.0.8.0/24\"."
  }
}

variable "instance_connect_endpoint" {
  description = "An EC2 Instance Connect Endpoint in the VPC that does not preserve client addresses, and its security group. The apply and scripts/roll then reach the nodes through it, with the AWS CLI. A change updates the security group."
  type = object({
    id                = string
    security_group_id = string
  })
  default = null

  validation {
    condition = alltrue([
      for endpoint in var.instance_connect_endpoint[*] :
      can(regex("^eice-[0-9a-f]+$", endpoint.id)) && can(regex("^sg-[0-9a-f]+$", endpoint.security_group_id))
    ])
    error_message = "instance_connect_endpoint: give the ids of the endpoint and of its group, such as { id = \"eice-0123456789abcdef0\", security_group_id = \"sg-0123456789abcdef0\" }."
  }
}

variable "firewall" {
  description = "Security groups, by names of your choice, whose members may connect as clients or over SSH; further groups for the nodes; and the account's quota of rules in a group. client_cidrs are the networks let in as clients: by default allowed_cidrs, or none if there are client_groups. Every client must also be in allowed_cidrs. A change applies in place."
  type = object({
    client_groups     = optional(map(string), {})
    client_cidrs      = optional(list(string))
    operator_groups   = optional(map(string), {})
    extra_node_groups = optional(list(string), [])
    rules_per_group   = optional(number)
  })
  default  = {}
  nullable = false

  validation {
    condition = alltrue([
      for id in concat(values(var.firewall.client_groups), values(var.firewall.operator_groups), var.firewall.extra_node_groups) :
      can(regex("^sg-[0-9a-f]+$", id))
    ])
    error_message = "firewall: give each security group by its id, as in client_groups = { api = \"sg-0123456789abcdef0\" }."
  }

  validation {
    condition     = alltrue([for groups in [var.firewall.client_groups, var.firewall.operator_groups] : length(distinct(values(groups))) == length(groups)])
    error_message = "firewall: client_groups or operator_groups has one group under two names. List it once."
  }

  validation {
    condition     = alltrue([for cidr in coalesce(var.firewall.client_cidrs, []) : can(cidrnetmask(cidr)) && try(cidrsubnet(cidr, 0, 0) == cidr, false)])
    error_message = "firewall.client_cidrs: give IPv4 networks with no host bits, such as \"10.0.8.0/24\"."
  }

  validation {
    condition     = alltrue([for quota in var.firewall.rules_per_group[*] : quota >= 1 && quota % 1 == 0])
    error_message = "firewall.rules_per_group: give the account's quota of inbound or outbound rules per security group, such as 60."
  }
}

variable "iam" {
  description = "Path of the nodes' roles and instance profiles, and the ARN of the roles' permissions boundary. A new boundary applies in place, and a change of path is refused."
  type = object({
    path                 = optional(string, "/")
    permissions_boundary = optional(string)
  })
  default  = {}
  nullable = false

  validation {
    condition     = can(regex("^/([!-~]{1,510}/)?$", var.iam.path))
    error_message = "iam.path: begin and end it with a slash, as in \"/databases/\"."
  }

  validation {
    condition     = var.iam.permissions_boundary == null || can(regex("^arn:[a-z-]+:iam::(aws|[0-9]{12}):policy/", var.iam.permissions_boundary))
    error_message = "iam.permissions_boundary: give the ARN of a managed policy, not its name."
  }
}

variable "egress_cidrs" {
  description = "IPv4 networks in which nodes may reach Secrets Manager, the mail server, the webhook and a bucket outside the region's S3, on those ports alone; known at plan time. A change updates the security group."
  type        = list(string)
  default     = ["0.0.0.0/0"]
  nullable    = false

  validation {
    condition     = length(var.egress_cidrs) > 0 && alltrue([for cidr in var.egress_cidrs : can(cidrnetmask(cidr)) && try(cidrsubnet(cidr, 0, 0) == cidr, false)])
    error_message = "egress_cidrs: give at least the IPv4 network in which Secrets Manager answers, with no host bits."
  }
}

variable "egress_ports" {
  description = "Further TCP ports that nodes may reach in egress_cidrs, such as those of foreign_servers; known at plan time. A change updates the security group."
  type        = list(number)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for port in var.egress_ports : try(port >= 1 && port <= 65535 && port % 1 == 0, false)])
    error_message = "egress_ports: give whole numbers from 1 to 65535."
  }
}

variable "wait_for_convergence" {
  description = "Whether an apply waits, over SSH, until the cluster runs its configuration. Turning it on waits once."
  type        = bool
  default     = true
  nullable    = false

  validation {
    condition     = !var.wait_for_convergence || var.instance_connect_endpoint != null || length(var.operator_cidrs) + length(var.firewall.operator_groups) + length(var.firewall.extra_node_groups) > 0
    error_message = "wait_for_convergence needs SSH to the nodes. Give instance_connect_endpoint, list this machine in operator_cidrs or firewall.operator_groups, or set wait_for_convergence = false."
  }
}

variable "tags" {
  description = "Tags for all that the module makes, besides its own. A change applies in place."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "read_replicas" {
  description = "Further nodes that only serve reads, by name. Each has the instance type of machine, and a zone of subnet_ids that follows from its name, unless it has its own. A change adds or removes nodes, whatever deletion_protection says. A new type waits for scripts/roll, and a new zone is refused."
  type = map(object({
    instance_type = optional(string)
    zone          = optional(string)
  }))
  default  = {}
  nullable = false

  validation {
    condition     = alltrue([for name in keys(var.read_replicas) : length(var.name) + length(name) <= 49])
    error_message = "read_replicas: the name of an IAM role holds 64 characters, which with this cluster's name leaves ${49 - length(var.name)} for a replica's. Shorten it."
  }
}
