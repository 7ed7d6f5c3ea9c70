locals {
  machines       = merge(concat([module.hypervisor.machines], var.placed_machines)...)
  unplaced_nodes = setsubtract(local.node_names, keys(local.machines))

  ssh_environment = {
    PGKEEL_NODES       = join(" ", [for name, node in local.nodes : "${name}=${node.address}"])
    PGKEEL_SSH_USER    = nonsensitive(module.cluster.ssh.user)
    PGKEEL_KNOWN_HOSTS = module.cluster.trust.known_hosts
    PGKEEL_JUMP_HOST   = var.ssh_jump_host == null ? "" : var.ssh_jump_host
  }
}

# Pushes the configuration, and returns once the cluster runs it and has taken a write.
resource "terraform_data" "converged" {
  triggers_replace = {
    configurations = sha256(jsonencode(module.cluster.configurations))
    machines       = local.machines
  }

  lifecycle {
    precondition {
      condition     = length(local.unplaced_nodes) == 0
      error_message = "placement: no hypervisor runs ${join(", ", local.unplaced_nodes)}. Give each label's guests to a modules/libvirt/hypervisor, and list its machines in placed_machines."
    }
  }

  provisioner "local-exec" {
    interpreter = ["bash", "${path.module}/../cluster/scripts/verdict", "keep", self.id, "bash", "${path.module}/scripts/nodes", var.name, "converge"]
    command     = "${var.wait_timeout_seconds} ${length(local.outdated_machines) > 0} ${join(" ", local.older_replicas)}"
    quiet       = true
    on_failure  = continue

    # A sensitive value would hide the progress. One variable for each node, as Linux limits their size.
    environment = merge(
      { for name in local.node_names : "PGKEEL_CONFIGURATION_${replace(name, "-", "_")}" => nonsensitive(base64gzip(module.cluster.configurations[name])) },
      { PGKEEL_SSH_KEY = nonsensitive(base64gzip(module.cluster.ssh.private_key)) },
      local.ssh_environment,
    )
  }

  provisioner "local-exec" {
    interpreter = ["bash", "${path.module}/../cluster/scripts/verdict", "tell"]
    command     = self.id
    quiet       = true
  }
}

# Goes before pg3 does, and takes that node out of service. A destroy provisioner sees only its own
# resource, and a plan would show the key if that were part of the input.
resource "terraform_data" "third_data_node" {
  count = var.topology == "two-replica" ? 1 : 0

  input            = { cluster = var.name, environment = local.ssh_environment, protected = var.deletion_protection, machines = local.machines }
  triggers_replace = sensitive(module.cluster.ssh.private_key)

  # While the disk is protected, pg3 is not going anywhere.
  provisioner "local-exec" {
    when        = destroy
    interpreter = self.input.protected ? ["true"] : ["bash", "${path.module}/scripts/nodes", self.input.cluster]
    command     = "release-pg3"
    quiet       = true
    environment = merge(self.input.environment, { PGKEEL_SSH_KEY = nonsensitive(sensitive(base64gzip(self.triggers_replace))) })
  }
}
