locals {
  # Patterns of the settings that pgkeel must own, and why.
  owned_settings = {
    "listen_addresses|port|unix_socket_.*"                                            = "the poolers and the other nodes must find the server; allowed_cidrs says who may connect"
    "data_directory|(config|hba|ident|external_pid)_file"                             = "pgkeel lays out the server's files"
    "include|include_dir|include_if_exists"                                           = "it is a directive, and nodes have no such files; list the settings themselves"
    "ssl|ssl_.*file|ssl_crl_dir|ssl_passphrase.*"                                     = "TLS is always on, with the cluster's own certificates"
    "password_encryption"                                                             = "passwords are always SCRAM"
    "synchronous_standby_names"                                                       = "it changes with every failover; choose with durability"
    "primary_conninfo|primary_slot_name|hot_standby|recovery_.*"                      = "pgkeel sets up the standbys"
    "restore_command|archive_(mode|command|library|cleanup_command)"                  = "pgkeel decides where WAL is kept and fetched from"
    "restart_after_crash"                                                             = "only the agent may start a server, or a deposed primary could come back"
    "fsync|full_page_writes|data_sync_retry"                                          = "an acknowledged commit must survive a crash"
    "wal_log_hints"                                                                   = "an old primary needs it to rejoin"
    "wal_(sender_timeout|receiver_(timeout|status_interval)|retrieve_retry_interval)" = "it decides how soon a failure is noticed; choose with failover.profile"
    "allow_alter_system"                                                              = "ALTER SYSTEM could override the rules of failover"
    "pgkeel\\..*"                                                                     = "it follows from the other inputs"
    "cluster_name"                                                                    = "pgkeel names each server; the cluster's own name is the input name"
    "data_checksums"                                                                  = "it is read-only in PostgreSQL; choose with the input data_checksums"
    "zero_damaged_pages|ignore_checksum_failure|ignore_invalid_pages"                 = "it would hide corruption on every node"
    "superuser_reserved_connections"                                                  = "the agent must be able to connect to a full server"
    "logging_collector|log_destination"                                               = "logs go to the journal"
  }
  unowned_settings = ["recovery_prefetch", "recovery_init_sync_method"]

  setting_choices = {
    synchronous_commit = { values = ["on", "remote_apply", "true", "yes", "1"], reason = "a failover could lose acknowledged commits" }
    wal_level          = { values = ["replica", "logical", "hot_standby", "archive"], reason = "the standbys could not follow" }
  }

  setting_minimums = {
    max_connections           = 30
    max_locks_per_transaction = 10
    max_prepared_transactions = 0
    max_worker_processes      = 0
    max_replication_slots     = 10
    max_wal_senders           = 10
  }

  setting_problems = flatten([
    length(var.postgresql_settings) > 500 ? ["postgresql_settings has ${length(var.postgresql_settings)} entries. Give at most 500."] : [],
    [for owner, settings in local.settings : [for name, value in settings : formatlist("%s[%q]: %s", owner == "" ? "postgresql_settings" : "roles[${jsonencode(owner)}].settings", local.setting_spellings[owner][name][0], flatten([
      length(local.setting_spellings[owner][name]) > 1 ? ["it is given as ${join(" and ", local.setting_spellings[owner][name])}, and letter case does not count. Keep one."] : [],
      can(regex("^[a-z_][a-z0-9_]{0,62}(\\.[a-z_][a-z0-9_]{0,62}){0,3}$", name)) ? [] : ["this is no setting name. Use letters, digits and underscores, as in work_mem or auto_explain.log_analyze."],
      can(regex("\\p{Cc}", value)) ? ["the value has a control character. Write it on one line."] : [],
      length(value) > 4096 ? ["the value is too long. Use at most 4096 characters."] : [],
      [for pattern, reason in local.owned_settings :
        "pgkeel owns this setting (${reason}). Remove it."
        if can(regex("^(${pattern})$", name)) && !contains(local.unowned_settings, name)
      ],
      [for setting, choice in local.setting_choices :
        "with this value ${choice.reason}. Use ${choice.values[0]} or ${choice.values[1]}."
        if name == setting && !contains(choice.values, lower(value))
      ],
      [for setting, minimum in local.setting_minimums :
        "replication and the agent depend on it. Use a whole number of at least ${minimum}."
        if name == setting && try(parseint(regex("^(?:0|[1-9][0-9]*)$", value), 10), -1) < minimum
      ],
    ]))]],
  ])
}
