mock_provider "libvirt" {}

variables {
  name         = "demo"
  image        = "versions.tf"
  network_cidr = "10.77.0.0/27"
  backup       = { passphrase = "keeps the plan from warning" }
}

run "numbered_names_fit_the_smallest_network" {
  command = plan

  variables {
    read_replicas = { replica1 = {}, replica2 = null, replica3 = { cpus = 8 } }
  }

  assert {
    condition     = length(distinct(values(local.addresses))) == 6
    error_message = "Two nodes share an address."
  }

  assert {
    condition     = [for name in ["pg1", "replica2", "replica3"] : local.guests.default.machines[name].cpus] == [2, 2, 8]
    error_message = "A replica's size is not its own, or not by default that of machine."
  }
}

run "an_address_that_is_taken_is_refused" {
  command = plan

  variables {
    read_replicas = { replica1 = { address = "10.77.0.12" } }
  }

  expect_failures = [terraform_data.network]
}

run "a_bridge_needs_their_addresses" {
  command = plan

  variables {
    allowed_cidrs = ["10.77.0.0/24"]
    endpoint      = { host = "10.77.0.10" }
    bridge        = { name = "br0", addresses = { pg1 = "10.77.0.11", pg2 = "10.77.0.12", witness = "10.77.0.20" } }
    read_replicas = { replica1 = {} }
  }

  expect_failures = [var.read_replicas]
}

run "a_hypervisor_needs_a_placement" {
  command = plan

  variables {
    read_replicas = { replica1 = { hypervisor = "b" } }
  }

  expect_failures = [var.read_replicas]
}
