output "vpc_id" {
  description = "Id of the VPC."
  value       = aws_vpc.this.id
}

output "subnet_ids" {
  description = "The subnets, in the order of zones."
  value       = [for zone in var.zones : aws_subnet.private[zone].id]

  # Puts the endpoints behind a cluster's deletion protection.
  depends_on = [aws_vpc_endpoint.secrets_manager, aws_vpc_endpoint.s3, aws_vpc_endpoint.distant_s3, aws_default_security_group.this]
}

output "instance_connect_endpoint" {
  description = "The value for the input of that name of modules/aws. It is null without instance_connect."
  value = one([
    for endpoint in aws_ec2_instance_connect_endpoint.this : { id = endpoint.id, security_group_id = aws_security_group.instance_connect[0].id }
  ])
}
