# Pushes the configuration, and returns once the cluster runs it and has taken a write.
resource "terraform_data" "converged" {
  triggers_replace = {
    configurations = sha256(jsonencode(module.cluster.configurations))
    machines       = { for name, machine in terraform_data.machine : name => machine.id }
  }

  provisioner "local-exec" {
    interpreter = concat(["bash", "${path.module}/../cluster/scripts/verdict", "keep", self.id], local.host, ["converge"])
    command     = "${var.wait_timeout_seconds} ${length(local.outdated_machines) > 0} ${join(" ", local.older_replicas)}"
    quiet       = true
    on_failure  = continue

    # A sensitive value would hide the progress. One variable for each node, as Linux limits their size.
    environment = {
      for name in keys(local.nodes) : "PGKEEL_SECRET_${replace(name, "-", "_")}" =>
      nonsensitive(base64gzip(jsonencode({ node = name, configuration = module.cluster.configurations[name] })))
    }
  }

  provisioner "local-exec" {
    interpreter = ["bash", "${path.module}/../cluster/scripts/verdict", "tell"]
    command     = self.id
    quiet       = true
  }
}

# Goes before pg3 does, and takes that node out of service.
resource "terraform_data" "third_data_node" {
  count = var.topology == "two-replica" ? 1 : 0

  input      = local.identity
  depends_on = [terraform_data.machine]

  provisioner "local-exec" {
    when        = destroy
    interpreter = ["bash", "${path.module}/scripts/host", self.input.cluster, self.input.owner]
    command     = "release-pg3"
    quiet       = true
  }
}
