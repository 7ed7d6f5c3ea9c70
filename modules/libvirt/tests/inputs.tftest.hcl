mock_provider "libvirt" {}

variables {
  name = "demo"
  # Any file has a checksum.
  image = "versions.tf"

  backup = { passphrase = "keeps the plan from warning" }
}

run "backups_without_a_passphrase_are_warned_of" {
  command = plan

  variables {
    backup = {}
  }

  expect_failures = [check.backups_are_encrypted]
}

run "kvm_and_protection_are_the_defaults" {
  command = plan

  assert {
    condition     = local.guests.default.machines.pg1.domain_type == "kvm" && local.guests.default.cluster.deletion_protection
    error_message = "The defaults have changed."
  }
}

run "without_a_floating_address_the_witness_is_the_endpoint" {
  command = plan

  variables {
    network_cidr = "10.77.0.0/24"
    endpoint     = { floating = false }
  }

  assert {
    condition     = module.cluster.endpoints.read_write.host == "10.77.0.20"
    error_message = "The endpoint is not the witness's address."
  }
}

run "the_witness_has_a_backup_disk_even_without_backups" {
  command = plan

  variables {
    machine = { disk_gb = 10 }
    backup  = { enabled = false }
  }

  assert {
    condition     = local.guests.default.backups == { witness = { disk_gb = 20, source = null } }
    error_message = "The witness lacks a backup disk of twice the data disk's size, or has a source."
  }
}

run "backups_of_the_own_name_need_no_source_disk" {
  command = plan

  variables {
    restore_from = { name = "demo" }
  }

  assert {
    condition     = local.backup_devices.source == null
    error_message = "The witness would get its own backup disk twice."
  }
}

run "backups_in_a_bucket_need_no_source_disk" {
  command = plan

  variables {
    restore_from = { name = "old", s3 = { bucket = "old", endpoint = "s3.example.com", access_key = "a", secret_key = "b" } }
  }

  assert {
    condition     = local.backup_devices.source == null
    error_message = "The witness would get a disk that need not exist."
  }
}

run "a_missing_image_is_refused" {
  command = plan

  variables {
    image = "no-such.qcow2"
  }

  expect_failures = [terraform_data.pin]
}

run "a_bridge_has_no_default_addresses" {
  command = plan

  variables {
    bridge = { name = "br0", addresses = { pg1 = "192.0.2.11", pg2 = "192.0.2.12", witness = "192.0.2.20" } }
  }

  expect_failures = [var.allowed_cidrs, var.network_cidr, var.endpoint]
}

run "a_floating_address_outside_the_network_is_refused" {
  command = plan

  variables {
    network_cidr = "10.77.0.0/24"
    endpoint     = { host = "10.78.0.10" }
  }

  expect_failures = [terraform_data.network]
}

run "placement_needs_a_bridge" {
  command = plan

  variables {
    placement = { pg2 = "b" }
  }

  expect_failures = [var.placement]
}

run "a_placed_node_needs_its_hypervisor" {
  command = plan

  variables {
    placement     = { pg2 = "b" }
    network_cidr  = "192.0.2.0/24"
    allowed_cidrs = ["192.0.2.0/24"]
    endpoint      = { host = "192.0.2.10" }
    bridge        = { name = "br0", addresses = { pg1 = "192.0.2.11", pg2 = "192.0.2.12", witness = "192.0.2.20" } }
  }

  expect_failures = [terraform_data.converged]
}
