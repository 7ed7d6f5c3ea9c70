variables {
  name          = "demo"
  allowed_cidrs = ["10.1.2.0/24"]
  endpoint      = { host = "10.1.2.10", floating = true }
  machines = {
    for name, number in { pg1 = 11, pg2 = 12, witness = 20 } :
    name => { address = "10.1.2.${number}", cpus = 1, memory_mb = 1024, disk_gb = 4 }
  }
}

run "direct_and_passwords" {
  variables {
    roles     = { app = {}, cdc = { replication = true }, group = { login = false } }
    databases = { app = { owner = "app" } }
  }

  assert {
    condition     = output.endpoints.direct.port == 5432 && strcontains(output.connection_uris.app.direct, "@10.1.2.10:5432/app?sslmode=verify-full")
    error_message = "direct is the one address, on PostgreSQL's own port."
  }

  assert {
    condition     = keys(output.role_passwords) == ["app", "cdc"] && output.role_passwords.cdc == jsondecode(output.configurations.pg1).secrets.roles.cdc
    error_message = "Every login's password is an output, also if it owns no database."
  }

  assert {
    condition = (
      keys(jsondecode(output.spec).roles.app) == ["connection_limit", "createdb", "databases", "login", "member_of"] &&
      keys(jsondecode(output.spec).databases.app) == ["extensions", "owner"] && jsondecode(output.spec).roles.cdc.replication
    )
    error_message = "The agents of the first release refuse other fields, so those appear only where they are used."
  }
}

run "pasted_settings" {
  command = plan
  variables {
    roles = { app = { settings = { Statement_Timeout = "'5S'  # short", "app.size" = "5kb" } } }
    postgresql_settings = {
      log_line_prefix    = "'%t it''s # \\'' # pasted"
      " Work_Mem"        = "16 mb"
      search_path        = "\"$user\", public"
      synchronous_commit = "'ON'"
      max_connections    = "'300' # (change requires restart)"
      application_name   = "5S"
      max_wal_size       = "2GB"
    }
  }

  assert {
    condition = jsondecode(output.spec).postgresql_settings == {
      log_line_prefix  = "%t it's # '", work_mem = "16 MB", search_path = "\"$user\", public", synchronous_commit = "ON", max_connections = "300",
      application_name = "5S", max_wal_size = "2GB",
    }
    error_message = "A value means what it would in postgresql.conf: ${jsonencode(jsondecode(output.spec).postgresql_settings)}"
  }

  assert {
    condition     = jsondecode(output.spec).roles.app.settings == { statement_timeout = "5s", "app.size" = "5kb" } && length(output.warnings) == 0
    error_message = "So does a role's, and half the disk for WAL is no cause for a warning."
  }
}

run "more_wal_than_half_the_disk" {
  command = plan
  variables {
    postgresql_settings = { max_wal_size = 2049 }
  }

  assert {
    condition     = strcontains(one(output.warnings), "more than half of the 4 GB data disk")
    error_message = "A number without a unit is in MB."
  }
}

run "refusals" {
  command = plan
  variables {
    roles = { app = { settings = { synchronous_commit = "'off'", "work mem" = 1 } } }
    databases = {
      a = { owner = "app", locale = "en_US.ISO-8859-1", extensions = ["pg_cron"] }
      b = { owner = "app", locale = "en_US'; --", extensions = ["pg_cron"] }
    }
  }
  expect_failures = [terraform_data.checks]

  assert {
    condition = alltrue([
      for words in [
        "roles[\"app\"].settings[\"synchronous_commit\"]", "roles[\"app\"].settings[\"work mem\"]",
        "databases[\"a\"].locale", "databases[\"b\"].locale", "pg_cron can be in one database only",
      ] : strcontains(join("\n", concat(local.setting_problems, local.database_problems)), words)
    ])
    error_message = join("\n", concat(local.setting_problems, local.database_problems))
  }
}
