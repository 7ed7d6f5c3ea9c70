# A VPC with no way to the internet, and the endpoints that a cluster needs.

locals {
  tags = merge(var.tags, { Name = var.name })
}

data "aws_region" "current" {}

resource "aws_vpc" "this" {
  #checkov:skip=CKV2_AWS_11:Where flow logs go is a choice for the whole account.
  cidr_block           = var.cidr
  enable_dns_hostnames = true
  tags                 = local.tags
}

# Adopting the default group removes its rules.
resource "aws_default_security_group" "this" {
  vpc_id = aws_vpc.this.id
  tags   = local.tags
}

resource "aws_subnet" "private" {
  for_each = toset(var.zones)

  vpc_id            = aws_vpc.this.id
  availability_zone = each.key
  cidr_block        = cidrsubnet(var.cidr, 2, index(var.zones, each.key))
  tags              = local.tags
}

resource "aws_security_group" "endpoint" {
  name_prefix = "endpoint-"
  description = "VPC endpoints"
  vpc_id      = aws_vpc.this.id
  tags        = local.tags

  ingress {
    description = "HTTPS from the VPC"
    protocol    = "tcp"
    from_port   = 443
    to_port     = 443
    cidr_blocks = [var.cidr]
  }
}

resource "aws_vpc_endpoint" "secrets_manager" {
  vpc_id              = aws_vpc.this.id
  service_name        = "com.amazonaws.${data.aws_region.current.region}.secretsmanager"
  vpc_endpoint_type   = "Interface"
  private_dns_enabled = true
  subnet_ids          = [for subnet in aws_subnet.private : subnet.id]
  security_group_ids  = [aws_security_group.endpoint.id]
  tags                = local.tags
}

resource "aws_vpc_endpoint" "s3" {
  vpc_id            = aws_vpc.this.id
  service_name      = "com.amazonaws.${data.aws_region.current.region}.s3"
  vpc_endpoint_type = "Gateway"
  route_table_ids   = [aws_vpc.this.main_route_table_id]
  tags              = local.tags
}

# A gateway serves only its own region.
resource "aws_vpc_endpoint" "distant_s3" {
  for_each = setsubtract(var.s3_regions, [data.aws_region.current.region])

  vpc_id              = aws_vpc.this.id
  service_name        = "com.amazonaws.${each.key}.s3"
  service_region      = each.key
  vpc_endpoint_type   = "Interface"
  private_dns_enabled = true
  subnet_ids          = [for subnet in aws_subnet.private : subnet.id]
  security_group_ids  = [aws_security_group.endpoint.id]
  tags                = local.tags

  dns_options {
    private_dns_only_for_inbound_resolver_endpoint = false
  }
}
