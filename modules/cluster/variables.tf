# `make reference` copies these into the platforms and root modules; modules/shared-inputs.hcl has the exceptions.
# The entries of lists and maps are checked in the checks*.tf files.

variable "name" {
  description = "Name of the cluster. Choose it once: platforms name their machines after it, and a change reissues the certificates."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^[A-Za-z0-9]([A-Za-z0-9-]{0,38}[A-Za-z0-9])?$", var.name))
    error_message = "name: use 1 to 40 ASCII letters, digits and inner hyphens, such as \"orders-prod\"."
  }
}

variable "topology" {
  description = "three-node (pg1, pg2, witness) or two-replica (also pg3). A change adds or removes pg3."
  type        = string
  default     = "three-node"
  nullable    = false

  validation {
    condition     = contains(["three-node", "two-replica"], var.topology)
    error_message = "topology: use \"three-node\" or \"two-replica\"."
  }
}

variable "durability" {
  description = "With no standby left, sync goes on with one copy and strict blocks commits. A change is reloaded."
  type        = string
  default     = "sync"
  nullable    = false

  validation {
    condition     = contains(["sync", "strict"], var.durability)
    error_message = "durability: use \"sync\" (go on with one copy when no standby is left) or \"strict\" (block commits)."
  }
}

variable "databases" {
  description = "Databases by name, each with an owner from roles, its extensions, and a locale such as en_US.UTF-8, by default C.UTF-8. A change creates or alters databases, and never drops one; a change of locale is refused."
  type = map(object({
    owner      = string
    extensions = optional(list(string), [])
    locale     = optional(string)
  }))
  default  = {}
  nullable = false

  validation {
    condition     = !contains([for database in var.databases : database == null], true)
    error_message = join("\n", [for name, database in var.databases : "databases[${jsonencode(name)}] is null. Give it an owner, as in { owner = \"app\" }." if database == null])
  }
}

# No validation here: when one fails, Terraform quotes the caller's source, passwords and all.
variable "roles" {
  description = "Roles by name. A login role without a password gets a generated one; raise its password_version to rotate it. An admin may do all that gives no way onto the host, and settings are the defaults of a role's sessions. A change creates or alters roles, and never drops one."
  type = map(object({
    password         = optional(string)
    password_version = optional(number, 1)
    login            = optional(bool, true)
    createdb         = optional(bool, false)
    createrole       = optional(bool, false)
    replication      = optional(bool, false)
    admin            = optional(bool, false)
    settings         = optional(map(string), {})
    connection_limit = optional(number, -1)
    member_of        = optional(list(string), [])
    databases        = optional(list(string), [])
  }))
  default   = {}
  nullable  = false
  sensitive = true
}

variable "allowed_cidrs" {
  description = "IPv4 and IPv6 networks from which clients may connect. A change is reloaded."
  type        = list(string)
  nullable    = false

  validation {
    condition     = length(var.allowed_cidrs) > 0
    error_message = "allowed_cidrs is empty, so no client could connect. List the clients' networks, such as [\"10.0.0.0/16\"]."
  }
}

variable "postgresql_settings" {
  description = "PostgreSQL settings of the data nodes, as numbers, booleans, or strings as postgresql.conf has them. A change is reloaded, or restarts the nodes in turn."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "data_checksums" {
  description = "Whether PostgreSQL checksums its data pages. A change is rolled through the standbys and a switchover."
  type        = bool
  default     = true
  nullable    = false
}

variable "failover" {
  description = "How soon a silent primary is replaced: profile is instant, fast, default or patient. A change is reloaded."
  type = object({
    profile = optional(string, "default")
  })
  default  = {}
  nullable = false

  validation {
    condition     = contains(["instant", "fast", "default", "patient"], var.failover.profile)
    error_message = "failover.profile: use \"instant\", \"fast\", \"default\" or \"patient\"."
  }
}

variable "pooling" {
  description = "Sizes of pgbouncer (pool_size, max_clients) and of pgpool (balanced_sessions), and pgpool's weights for reads. A change is reloaded; changing balanced_sessions ends pgpool's sessions."
  type = object({
    pool_size         = optional(number, 20)
    max_clients       = optional(number, 2000)
    balanced_sessions = optional(number, 50)
    primary_weight    = optional(number, 0)
    replica_weights   = optional(map(number), {})
  })
  default  = {}
  nullable = false

  validation {
    condition     = var.pooling.pool_size >= 1 && var.pooling.pool_size <= 10000 && var.pooling.pool_size % 1 == 0
    error_message = "pooling.pool_size: use a whole number from 1 to 10000."
  }

  validation {
    condition     = var.pooling.max_clients >= 1 && var.pooling.max_clients <= 100000 && var.pooling.max_clients % 1 == 0
    error_message = "pooling.max_clients: use a whole number from 1 to 100000."
  }

  validation {
    condition     = var.pooling.balanced_sessions >= 1 && var.pooling.balanced_sessions <= 2000 && var.pooling.balanced_sessions % 1 == 0
    error_message = "pooling.balanced_sessions: use a whole number from 1 to 2000."
  }

  validation {
    condition     = alltrue([for weight in concat([var.pooling.primary_weight], values(var.pooling.replica_weights)) : contains(range(101), coalesce(weight, -1))])
    error_message = "pooling: primary_weight and replica_weights take whole numbers from 0 to 100."
  }

  validation {
    condition     = length(setsubtract(keys(var.pooling.replica_weights), setunion(["pg1", "pg2", "pg3"], var.read_replicas))) == 0
    error_message = "pooling.replica_weights: name only pg1, pg2 and pg3, and those in read_replicas."
  }
}

# Checked in checks-notifications.tf, for the same reason as roles.
variable "notifications" {
  description = "Where events are sent: mail over SMTP, a JSON webhook, or both. ca_certificate is trusted besides the public authorities. A change is reloaded."
  type = object({
    mail = optional(object({
      host     = string
      port     = optional(number, 587)
      starttls = optional(bool, true)
      username = optional(string)
      password = optional(string)
      from     = string
      to       = list(string)
    }))
    webhook        = optional(object({ url = string }))
    ca_certificate = optional(string)
  })
  default   = {}
  nullable  = false
  sensitive = true
}

# Checked in checks-credentials.tf, for the same reason as roles.
variable "credentials" {
  description = "A new internal_version replaces pgkeel's own passwords and SSH key, and a new certificate_version the nodes' TLS keys. ca signs in place of a generated CA, and trusted_cas are trusted besides it. dns_names are your own names for the cluster, which the nodes' certificates then hold too. A change updates the secrets on the nodes."
  type = object({
    internal_version    = optional(number, 1)
    certificate_version = optional(number, 1)
    certificate_days    = optional(number, 3650)
    ca                  = optional(object({ certificate = string, private_key = string }))
    trusted_cas         = optional(list(string), [])
    dns_names           = optional(list(string), [])
  })
  default   = {}
  nullable  = false
  sensitive = true
}

# Checked in checks-backup.tf, for the same reason as roles.
variable "backup" {
  description = "pgBackRest's WAL archive and backups, in s3 or else on the platform's own store. Schedules are cron in UTC, and \"\" is never. A passphrase encrypts them; keep it outside the state. A change is reloaded; changing enabled restarts the nodes in turn."
  type = object({
    enabled         = optional(bool, true)
    schedule        = optional(string, "0 1 * * *")
    full_every_days = optional(number, 7)
    retention_days  = optional(number, 14)
    drill_schedule  = optional(string, "0 4 * * 0")
    passphrase      = optional(string)
    disk_gb         = optional(number)
    s3 = optional(object({
      bucket         = string
      endpoint       = optional(string)
      region         = optional(string)
      access_key     = optional(string)
      secret_key     = optional(string)
      path_style     = optional(bool, false)
      ca_certificate = optional(string)
    }))
  })
  default   = {}
  nullable  = false
  sensitive = true
}

# Checked in checks-backup.tf, for the same reason as roles.
variable "restore_from" {
  description = "The cluster whose backups a new one starts from, up to time (RFC 3339) or else to their end. as_of reads a versioned bucket as it was at that moment, before its files were deleted or overwritten. Once the cluster exists, a change does nothing. With follow, it stays a read-only standby cluster until `pgkeel cutover`; until then a change is reloaded, and another stanza restores the nodes in turn."
  type = object({
    name       = string
    time       = optional(string)
    as_of      = optional(string)
    stanza     = optional(string)
    follow     = optional(bool, false)
    passphrase = optional(string)
    s3 = optional(object({
      bucket         = string
      endpoint       = optional(string)
      region         = optional(string)
      access_key     = optional(string)
      secret_key     = optional(string)
      path_style     = optional(bool, false)
      ca_certificate = optional(string)
    }))
  })
  default   = null
  sensitive = true
}

# Checked in checks-import.tf, for the same reason as roles.
variable "import_from" {
  description = "A PostgreSQL elsewhere, or an older pgkeel cluster, whose databases this cluster copies, and follows until pgkeel cutover. Each must be in databases too. A change is reloaded; a database that leaves the list is no longer followed, and the source is cleaned up."
  type = object({
    host                          = string
    port                          = optional(number, 5432)
    user                          = string
    password                      = string
    databases                     = list(string)
    sslmode                       = optional(string, "verify-full")
    ca_certificate                = optional(string)
    wal_alert_mb                  = optional(number, 1024)
    allow_all_tables_publications = optional(bool, false)
  })
  default   = null
  sensitive = true
}

variable "maintenance" {
  description = "When checksums are verified and dumps are made, as cron in UTC or \"\" for never, and how many dumps stay. A change is reloaded."
  type = object({
    verify_schedule = optional(string, "0 3 * * 6")
    dump_schedule   = optional(string, "")
    dumps_kept      = optional(number, 2)
  })
  default  = {}
  nullable = false
}

variable "monitoring" {
  description = "The networks that may read metrics and health; by default none. A change is reloaded."
  type = object({
    allowed_cidrs = optional(list(string), [])
  })
  default  = {}
  nullable = false
}

# Checked in checks-foreign.tf, for the same reason as roles.
variable "foreign_servers" {
  description = "Servers of postgres_fdw, file_fdw or any wrapper in the image, by name, with their logins by local role and their tables. A change is reloaded."
  type = map(object({
    database       = string
    wrapper        = string
    extension      = optional(string)
    options        = optional(map(string), {})
    ca_certificate = optional(string)
    users = optional(map(object({
      user     = optional(string)
      password = optional(string)
      options  = optional(map(string), {})
    })), {})
    tables = optional(map(object({
      columns     = list(object({ name = string, type = string }))
      options     = optional(map(string), {})
      content     = optional(string)
      program     = optional(list(string))
      environment = optional(map(string), {})
    })), {})
  }))
  default   = {}
  nullable  = false
  sensitive = true
}

variable "ssh_authorized_keys" {
  description = "Public keys that may log in as admin, who has sudo. A change reaches only machines made after it."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "machines" {
  description = "From the platform: each node's address and size. Entries outside the topology are ignored. A change updates the spec; a new address also reissues that node's certificate."
  type = map(object({
    address   = string
    cpus      = number
    memory_mb = number
    disk_gb   = number
    zone      = optional(string, "")
  }))
  nullable = false

  validation {
    condition     = length(setsubtract(keys(local.members), keys(var.machines))) == 0
    error_message = "machines lacks nodes of the topology. Add ${join(", ", setsubtract(keys(local.members), keys(var.machines)))}."
  }
}

variable "endpoint" {
  description = "From the platform: where clients connect. A floating host is an IPv4 address that the nodes move; any other is served by the platform. A change reissues the nodes' certificates."
  type = object({
    host     = string
    floating = bool
  })
  nullable = false

  validation {
    condition     = can(regex("^[A-Za-z0-9]([A-Za-z0-9.-]{0,251}[A-Za-z0-9])?$", var.endpoint.host))
    error_message = "endpoint.host: use an IPv4 address or a DNS name, with no scheme, port or prefix length."
  }

  validation {
    condition     = var.endpoint.floating != null
    error_message = "endpoint.floating: use true or false."
  }
}

variable "data_devices" {
  description = "From the platform: by node, the data disk that the image is to mount. A node without one has it mounted for it. A change reaches only machines made after it."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for device in var.data_devices : can(regex("^/dev/disk/by-id/[A-Za-z0-9_][A-Za-z0-9_.:-]*$", device))])
    error_message = "data_devices: give paths under /dev/disk/by-id, since other names can change from boot to boot."
  }
}

variable "backup_devices" {
  description = "From the platform: the witness's disks that the image is to mount, one for backups and one that holds restore_from. Without them, they are mounted for it. A change reaches only machines made after it."
  type        = object({ backup = optional(string), source = optional(string) })
  default     = {}
  nullable    = false
}

variable "object_store" {
  description = "From a platform that keeps backups in S3 and gives the nodes a role for that: the defaults of backup.s3 and restore_from.s3. A change updates the spec."
  type        = object({ bucket = string, endpoint = string, region = string })
  default     = null
}

variable "external_credentials" {
  description = "From a platform that keeps all secrets outside the state and delivers them itself: its public SSH keys, and the files (by path) and commands with which a first boot starts the delivery. The outputs then hold no secret. A change reaches only machines made after it."
  type = object({
    ssh_public_keys = object({ operator = string, postgres = string, hosts = map(string) })
    files           = map(string)
    commands        = list(list(string))
  })
  default = null
}
