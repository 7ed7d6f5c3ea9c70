locals {
  names = {
    roles     = nonsensitive(keys(var.roles))
    databases = keys(var.databases)
  }

  reserved_names = {
    roles     = "^(postgres|repmgr|pgbouncer|pgpool|public|none|all|\\*|pg_.*|pgkeel.*)$"
    databases = "^(postgres|repmgr|pgbouncer|pgpool|template[01]|replication|all|\\*|pgkeel.*)$"
  }

  # length counts characters; PostgreSQL's limits are in bytes, and percent-encoding shows each of those.
  name_problems = flatten([
    for input, names in local.names : [
      for name in names : formatlist("%s[%q]: %s", input, name, compact([
        name == "" || length(replace(urlencode(name), "/%../", ".")) > 63 ? "a name takes 1 to 63 bytes of UTF-8. Choose one that fits." : "",
        can(regex("\\p{Cc}", name)) || trimspace(name) != name ? "the name has a control character or outer white space. Remove it." : "",
        can(regex(local.reserved_names[input], lower(name))) ? "the name is reserved for PostgreSQL, pgkeel or their tools. Choose another." : "",
      ]))
    ]
  ])

  database_problems = flatten([
    length(local.databases) > 200 ? ["databases has ${length(local.databases)} entries. Declare at most 200."] : [],
    length([for database in local.databases : 1 if contains(database.extensions, "pg_cron")]) > 1 ? ["databases: pg_cron can be in one database only. From there, cron.schedule_in_database reaches the others."] : [],
    [for name, database in local.databases : formatlist("databases[%q].%s", name, flatten([
      can(local.roles[database.owner]) ? [] : ["owner: ${jsonencode(database.owner)} is not in roles. Declare it there, or name a role that is; letter case counts."],
      database.locale == null || can(regex("^[A-Za-z]{1,5}([_-][A-Za-z0-9]{2,8}){0,3}(\\.(?i:utf-?8))?$", database.locale)) ? [] : ["locale: ${jsonencode(database.locale)} is no locale in UTF-8. Give one such as \"en_US.UTF-8\" or \"de-DE\"."],
      length(database.extensions) > 100 ? ["extensions has ${length(database.extensions)} entries. List at most 100."] : [],
      [for extension in database.extensions :
        "extensions: ${jsonencode(extension)} is no extension name. Give one name in each entry, such as \"pg_trgm\" or \"uuid-ossp\"."
        if !can(regex("^[A-Za-z0-9_][A-Za-z0-9_-]{0,62}$", extension))
      ],
    ]))],
  ])

  # Left out: those that reach the server's files or programs, and with them every secret of the node.
  grantable_builtin_roles = [
    "pg_checkpoint", "pg_create_subscription", "pg_maintain", "pg_monitor", "pg_read_all_data", "pg_read_all_settings",
    "pg_read_all_stats", "pg_signal_backend", "pg_stat_scan_tables", "pg_use_reserved_connections", "pg_write_all_data",
  ]

  # HCL has no recursion, so each step doubles the reach. PostgreSQL itself refuses a longer cycle.
  groups_within_1 = { for name, role in local.roles : name => [for group in role.member_of : group if can(local.roles[group])] }
  groups_within_2 = { for name, groups in local.groups_within_1 : name => setunion(groups, [for group in groups : local.groups_within_1[group]]...) }
  groups_within_4 = { for name, groups in local.groups_within_2 : name => setunion(groups, [for group in groups : local.groups_within_2[group]]...) }
  groups_within_8 = { for name, groups in local.groups_within_4 : name => setunion(groups, [for group in groups : local.groups_within_4[group]]...) }

  role_problems = flatten([
    length(local.roles) > 500 ? ["roles has ${length(local.roles)} entries. Declare at most 500."] : [],
    [for name in local.names.roles : "roles[${jsonencode(name)}] is null. For the defaults, write {}." if !can(local.roles[name])],
    [for name, role in local.roles : formatlist("roles[%q].%s", name, flatten([
      role.connection_limit >= -1 && role.connection_limit <= 100000 && role.connection_limit % 1 == 0 ? [] : ["connection_limit: use a whole number from 0 to 100000, or -1 for no limit."],
      contains(local.groups_within_8[name], name) ? ["member_of makes the role a member of itself. Remove one membership of the cycle."] : [],
      [for group in role.member_of :
        "member_of: ${jsonencode(group)} cannot be granted. Name a role from roles, or one of ${join(", ", local.grantable_builtin_roles)}."
        if !can(local.roles[group]) && !contains(local.grantable_builtin_roles, group)
      ],
      [for database in role.databases :
        "databases: ${jsonencode(database)} is not in databases. Declare it there, or remove it here; letter case counts."
        if !can(local.databases[database])
      ],
    ]))],
  ])

  password_problems = flatten([
    for name, role in var.roles : formatlist("roles[%q].password %s", name, compact([
      !role.login ? "is set, but the role cannot log in. Remove the password, or set login = true." : "",
      role.password == "" ? "is empty. Give one, or leave it out to have one generated." : "",
      length(replace(urlencode(role.password), "/%../", ".")) > 120 ? "is too long: pgpool cuts it short. Use at most 120 bytes." : "",
      can(regex("\\p{Cc}", role.password)) ? "has a control character. Remove it; chomp() drops the final newline of a file." : "",
      can(regex("^(md5[0-9a-f]{32}$|SCRAM-SHA-256\\$)", role.password)) ? "is a PostgreSQL password hash. Give the password itself." : "",
    ])) if role == null ? false : role.password != null
  ])
}
