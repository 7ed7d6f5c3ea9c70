variable "guests" {
  description = "The nodes for this hypervisor: an entry of the output guests of modules/libvirt, whose inputs say what a change does."
  type = object({
    cluster = object({
      name                = string
      pool                = string
      storage_path        = string
      image               = string
      network             = string
      bridge              = string
      data_serial         = string
      backup_serials      = object({ backup = string, source = string })
      deletion_protection = bool
    })
    machines = map(object({
      pin_id       = string
      place_id     = string
      image_sha256 = string
      domain_type  = string
      cpus         = number
      memory_mb    = number
      disk_gb      = number
      mac          = string
      is_replica   = optional(bool, false)
    }))
    backups = map(object({ disk_gb = number, source = string }))
    seeds   = map(map(string))
  })
  nullable  = false
  sensitive = true
}

variable "guarded" {
  description = "Ids of further resources that a destroy leaves alone if deletion_protection refuses it. A change does nothing by itself."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "libvirt_uri" {
  description = "The provider's URI, with which virsh uploads the seeds and makes the witness's backup disk; by default as the provider's. A change does nothing by itself."
  type        = string
  default     = null
}
