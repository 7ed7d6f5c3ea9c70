variables {
  name          = "demo"
  allowed_cidrs = ["10.1.2.0/24"]
  endpoint      = { host = "10.1.2.10", floating = true }
  machines = {
    for number, name in ["pg1", "pg2", "witness", "r1", "r2", "r3", "r4", "Big_One"] :
    name => { address = "10.1.2.${number + 11}", cpus = 1, memory_mb = 1024, disk_gb = 4 }
  }
}

run "three_fit_the_defaults" {
  command = plan
  variables {
    read_replicas = ["r1", "r2", "r3"]
    pooling       = { replica_weights = { r2 = 3 } }
  }
  assert {
    condition     = output.nodes.r3.kind == "replica" && length(regexall(":6432", local.multi_host)) == 3
    error_message = "A replica is not known as one, or multi_host leads to poolers that it does not run."
  }
  assert {
    condition     = [for target in output.scrape_targets : target.labels.job if target.labels.node == "r1"] == ["pgkeel", "node", "postgres"]
    error_message = "A replica has other exporters than those of its host and its server."
  }
}

run "an_id_outlasts_the_others" {
  command = plan
  variables {
    read_replicas = ["r3"]
  }
  assert {
    condition     = output.nodes.r3.id == run.three_fit_the_defaults.nodes.r3.id
    error_message = "The removal of another replica changes this one's id, and with it its slot."
  }
}

run "a_fourth_lacks_wal_senders" {
  command = plan
  variables {
    read_replicas = ["r1", "r2", "r3", "r4"]
  }
  expect_failures = [terraform_data.checks]
}

run "unless_they_are_raised" {
  command = plan
  variables {
    read_replicas       = ["r1", "r2", "r3", "r4"]
    postgresql_settings = { Max_WAL_Senders = "'12'" }
  }
  assert {
    condition     = length(output.nodes) == 7
    error_message = "A replica is missing."
  }
}

run "a_name_that_no_host_can_have" {
  command = plan
  variables {
    read_replicas = ["Big_One"]
  }
  expect_failures = [var.read_replicas]
}

run "a_name_that_is_taken" {
  command = plan
  variables {
    read_replicas = ["pg2"]
  }
  expect_failures = [var.read_replicas]
}

run "none_in_a_standby_cluster" {
  command = plan
  variables {
    read_replicas = ["r1"]
    restore_from  = { name = "old", follow = true, s3 = { bucket = "old", endpoint = "s3.example.com", access_key = "a", secret_key = "b" }, passphrase = "secret" }
  }
  expect_failures = [terraform_data.checks]

  assert {
    condition     = strcontains(one(local.backup_problems), "a standby cluster has no read replicas")
    error_message = "The plan must say that a standby cluster has none."
  }
}
