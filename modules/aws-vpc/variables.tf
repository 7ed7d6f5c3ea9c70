variable "name" {
  description = "Name tag of all that the module makes. A change applies in place."
  type        = string
  nullable    = false
}

variable "cidr" {
  description = "The VPC's IPv4 network; each subnet takes a quarter. A change replaces the VPC."
  type        = string
  nullable    = false

  validation {
    condition     = try(cidrsubnet(var.cidr, 0, 0) == var.cidr, false) && can(regex("^[0-9.]+/(1[6-9]|2[0-5])$", var.cidr))
    error_message = "The VPC's network: use an IPv4 network from /16 to /25 with no host bits, such as \"10.42.0.0/22\"."
  }
}

variable "zones" {
  description = "Availability zones, each of which gets a subnet. A change replaces the subnets that it moves."
  type        = list(string)
  nullable    = false

  validation {
    condition     = length(var.zones) >= 1 && length(var.zones) <= 4 && length(distinct(var.zones)) == length(var.zones)
    error_message = "zones: list one to four different zones, such as \"eu-west-1a\"."
  }
}

variable "instance_connect" {
  description = "Whether the VPC gets an EC2 Instance Connect Endpoint, for SSH from outside. A change makes or removes it."
  type        = bool
  default     = false
  nullable    = false
}

variable "s3_regions" {
  description = "Further regions whose S3 the VPC reaches, as a standby cluster must; known at plan time. A change makes or removes an interface endpoint."
  type        = set(string)
  default     = []
  nullable    = false
}

variable "tags" {
  description = "Further tags. A change applies in place."
  type        = map(string)
  default     = {}
  nullable    = false
}
