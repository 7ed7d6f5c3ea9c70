variables {
  name          = "demo"
  allowed_cidrs = ["10.1.2.0/24"]
  endpoint      = { host = "10.1.2.10", floating = true }
  roles         = { app = {} }
  databases     = { orders = { owner = "app" } }
  machines      = { for i, name in ["pg1", "pg2", "witness"] : name => { address = "10.1.2.1${i + 1}", cpus = 1, memory_mb = 1024, disk_gb = 4 } }
}

run "unused" {
  command = plan

  assert {
    condition     = !contains(keys(local.spec), "import_from") && !contains(keys(local.given_secrets), "import_password")
    error_message = "The agents of the first release refuse these fields."
  }
}

run "as_people_type_it" {
  command = plan

  variables {
    import_from = { host = " [fd00::1]\n", user = "mover", password = "s3cret", databases = ["orders", "orders"], sslmode = "Verify_Full" }
  }

  assert {
    condition     = jsonencode([for field in ["host", "port", "databases", "sslmode"] : local.spec.import_from[field]]) == jsonencode(["fd00::1", 5432, ["orders"], "verify-full"])
    error_message = "The spec has the source in its plain form."
  }

  assert {
    condition     = !strcontains(jsonencode(local.spec.import_from), "s3cret") && local.given_secrets.import_password == "s3cret"
    error_message = "The password is among the secrets alone."
  }
}

run "with_each_attribute_wrong" {
  command = plan

  variables {
    import_from = { host = "db.example.com:5432", port = 0, user = "", password = "s3cret\n", databases = ["Orders"], sslmode = "on", ca_certificate = "ca.pem", wal_alert_mb = 0 }
  }

  expect_failures = [terraform_data.checks]

  assert {
    condition     = length(local.import_problems) == 8 && !strcontains(join("", local.import_problems), "s3cret")
    error_message = "Each attribute has a complaint, and none quotes the password."
  }
}
