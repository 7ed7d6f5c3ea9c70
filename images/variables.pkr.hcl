variable "postgresql_major" {
  type        = number
  default     = 17
  description = "PostgreSQL major version. A change rebuilds the base stage; existing data is not upgraded."

  validation {
    condition     = can(regex("^[1-9][0-9]$", var.postgresql_major))
    error_message = "The postgresql_major variable must be a major version alone, such as 17."
  }
}

variable "mirror" {
  type        = string
  default     = ""
  description = "URL of the Debian mirror, for the build and for apt on the nodes. Empty means mmdebstrap's default. A change rebuilds the base stage."

  validation {
    condition     = can(regex("^(https?://[^@\\s]+)?$", var.mirror))
    error_message = "The mirror variable must be an http or https URL, with no credentials since the image keeps it."
  }
}

variable "security_mirror" {
  type        = string
  default     = ""
  description = "URL of the security archive that goes with mirror. Empty means mirror's URL followed by -security. A change rebuilds the base stage."

  validation {
    condition     = can(regex("^(https?://[^@\\s]+)?$", var.security_mirror))
    error_message = "The security_mirror variable must be an http or https URL, with no credentials since the image keeps it."
  }
}

variable "extensions" {
  type        = list(string)
  default     = []
  description = "Any of pgvector, postgis, pg_cron, pgaudit and wal2json. A change rebuilds the base stage."

  validation {
    condition     = length([for name in var.extensions : name if !contains(["pgvector", "vector", "postgis", "pg_cron", "pgaudit", "wal2json"], lower(name))]) == 0
    error_message = "Each of extensions must be pgvector, postgis, pg_cron, pgaudit or wal2json. For others, use extra_packages."
  }
}

variable "extra_packages" {
  type        = list(string)
  default     = []
  description = "Further Debian packages, each NAME or NAME=VERSION. A change rebuilds the base stage."

  validation {
    condition     = length([for p in var.extra_packages : p if !can(regex("^[a-z0-9][a-z0-9+.-]*[a-z0-9+](=[A-Za-z0-9.+:~-]+)?$", p))]) == 0
    error_message = "Each of extra_packages must be a Debian package, as NAME or NAME=VERSION."
  }
}

variable "apt_files" {
  type        = list(string)
  default     = []
  description = "Paths of further apt sources (.sources, .list), their keys (.asc, .gpg), pins (.pref) and options (.conf), which count before any package is installed. A change to their content rebuilds the base stage."

  validation {
    condition     = length([for path in var.apt_files : path if !can(regex("(^|/)[A-Za-z0-9_][A-Za-z0-9_.-]*\\.(sources|list|asc|gpg|pref|conf)$", path))]) == 0
    error_message = "Each of apt_files must end in .sources, .list, .asc, .gpg, .pref or .conf, and have only letters, digits and _.- in its name, or apt would pass over it."
  }
}

variable "package_files" {
  type        = list(string)
  default     = []
  description = "Paths of your own .deb files, such as a foreign data wrapper's. Their dependencies come from apt. A change to their content rebuilds the base stage."
}

variable "extra_script" {
  type        = string
  default     = ""
  description = "Path of a script, with a #! line, that runs as root in the image after all packages are installed. A change to its content rebuilds the base stage."
}

variable "work_dir" {
  type        = string
  default     = "work"
  description = "Set by images/build: the folder that holds the agent, the overlay and your files, and receives the manifest. A change rebuilds nothing."
}

variable "http_proxy" {
  type        = string
  default     = env("http_proxy")
  sensitive   = true
  description = "Proxy for apt during the build; the image does not keep it. A change rebuilds nothing."
}

variable "no_proxy" {
  type        = string
  default     = env("no_proxy")
  description = "Hosts that apt reaches without that proxy. A change rebuilds nothing."
}

locals {
  # Debian's names, after "postgresql-MAJOR-".
  extension_packages = { pgvector = "pgvector", vector = "pgvector", postgis = "postgis-3", pg_cron = "cron", pgaudit = "pgaudit", wal2json = "wal2json" }

  # What images/build reads back, to bootstrap from the mirror and to tell when to rebuild.
  settings = {
    postgresql_major = var.postgresql_major
    mirror           = var.mirror
    security_mirror  = var.security_mirror
    extensions       = var.extensions
    extra_packages   = var.extra_packages
    apt_files        = var.apt_files
    package_files    = var.package_files
    extra_script     = var.extra_script
  }
}
