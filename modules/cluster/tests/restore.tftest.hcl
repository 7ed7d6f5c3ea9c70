variables {
  name          = "demo"
  allowed_cidrs = ["10.1.2.0/24"]
  endpoint      = { host = "10.1.2.10", floating = true }
  object_store  = { bucket = "own", endpoint = "s3.example.com", region = "eu-west-1" }
  machines = {
    pg1     = { address = "10.1.2.11", cpus = 1, memory_mb = 1024, disk_gb = 4 }
    pg2     = { address = "10.1.2.12", cpus = 1, memory_mb = 1024, disk_gb = 4 }
    witness = { address = "10.1.2.19", cpus = 1, memory_mb = 512, disk_gb = 2 }
  }
}

run "without_as_of" {
  command = plan

  variables {
    restore_from = { name = "old", s3 = { bucket = "old" } }
  }

  assert {
    condition     = keys(local.spec.restore_from) == ["name", "s3", "stanza", "time"]
    error_message = "The agents of the first release refuse any other field."
  }
}

run "with_as_of" {
  command = plan

  variables {
    restore_from = { name = "old", time = "2030-01-31T10:00:00+01:00", as_of = "2030-01-31T09:30:00Z", s3 = { bucket = "old" } }
  }

  assert {
    condition     = local.spec.restore_from.as_of == "2030-01-31T09:30:00Z" && local.spec.restore_from.s3.bucket == "old"
    error_message = "The spec carries as_of."
  }
}

run "with_follow_in_another_region" {
  command = plan

  variables {
    object_store = { bucket = "own", endpoint = "s3.eu-west-1.amazonaws.com", region = "eu-west-1" }
    restore_from = { name = "demo", follow = true, s3 = { bucket = "old", region = "eu-north-1" } }
  }

  assert {
    condition     = local.spec.restore_from.follow && local.spec.restore_from.s3.endpoint == "s3.eu-north-1.amazonaws.com"
    error_message = "The spec carries follow, and the endpoint of the bucket's region."
  }
}

run "following_its_own_folder" {
  command = plan

  variables {
    restore_from = { name = "demo", follow = true, s3 = { bucket = "own" } }
  }
  expect_failures = [terraform_data.checks]

  assert {
    condition     = strcontains(one(local.backup_problems), "would write into its source's folder")
    error_message = "A standby cluster must not back up to where its source does."
  }
}
