# A value means what it would in postgresql.conf. The server's settings are kept under "", which is no role's name.
locals {
  given_settings = merge(
    { "" = var.postgresql_settings },
    jsondecode(nonsensitive(jsonencode({ for name, role in var.roles : name => role.settings if role != null && name != "" }))),
  )

  setting_spellings = {
    for owner, settings in local.given_settings : owner => { for name, value in settings : lower(trimspace(name)) => name... if value != null }
  }

  # Without its quotes, or a comment after them or after a single word.
  unquoted_settings = {
    for owner, settings in local.setting_spellings : owner => {
      for name, spellings in settings : name => try(
        replace(replace(regex("^\\s*'((?:[^'\\\\]|''|\\\\.)*)'\\s*(?:#.*)?\\s*$", local.given_settings[owner][spellings[0]])[0], "''", "'"), "/\\\\(['\\\\])/", "$1"),
        regex("^\\s*([\\w.+-]+)(?:\\s+#.*)?\\s*$", local.given_settings[owner][spellings[0]])[0],
        local.given_settings[owner][spellings[0]],
      )
    }
  }

  # PostgreSQL heeds the letter case of a unit. An application's own settings, which have a dot, are only text.
  units = { for unit in ["B", "kB", "MB", "GB", "TB", "us", "ms", "s", "min", "h", "d"] : lower(unit) => unit }
  settings = {
    for owner, settings in local.unquoted_settings : owner => {
      for name, value in settings : name => can(regex("^(auto_explain\\.)?[^.]*$", name)) && !endswith(name, "name") ? try(
        "${regex("^([0-9.]+ *)[A-Za-z]+$", value)[0]}${local.units[lower(regex("[A-Za-z]+$", value))]}", value
      ) : value
    }
  }

  max_wal_size = try(regex("^([0-9.]+) *(MB|GB|TB|)$", local.settings[""].max_wal_size), ["0", ""])
  max_wal_gb   = try(local.max_wal_size[0] * { "" = 1 / 1024, MB = 1 / 1024, GB = 1, TB = 1024 }[local.max_wal_size[1]], 0)
  data_disk_gb = min([for node in local.nodes : node.disk_gb if node.kind == "data"]...)
}
