locals {
  # What the checks need to know, and no secret. See local.roles for the trip through JSON.
  foreign_servers = jsondecode(nonsensitive(jsonencode({
    for name, server in var.foreign_servers : name => {
      database = server.database
      wrapper  = server.wrapper
      names    = [server.wrapper, server.extension == null ? server.wrapper : server.extension]
      options  = keys(server.options)
      ca       = server.ca_certificate == null ? null : can(regex(local.pem_certificates, server.ca_certificate))
      users = {
        for role, login in server.users : role => try(concat(
          keys(login.options), [for option in ["user", "password"] : option if login[option] != null],
        ), null)
      }
      tables = {
        for table_name, table in server.tables : table_name => {
          columns     = try([for column in table.columns : column.type == null ? "" : coalesce(column.name)], [""])
          options     = try(keys(table.options), [])
          environment = try(keys(table.environment), [])
          sources     = length([for given in [try(table.content != null, false), try(length(compact(table.program)) > 0, false)] : given if given])
        }
      }
    } if server != null
  })))

  # Without the attributes that are not in use, which the agents of the first release would refuse.
  foreign_secrets = {
    for name, server in var.foreign_servers : name => try(merge(
      { for key, value in server : key => value if key != "extension" },
      { for key in ["extension"] : key => server.extension if server.extension != null },
      {
        users = {
          for role, login in server.users : role => merge(
            { user = login.user, password = login.password },
            { for key in ["options"] : key => login.options if length(login.options) > 0 },
          )
        }
      },
    ), null)
  }

  foreign_names = flatten([
    for name, server in local.foreign_servers : [
      { input = format("foreign_servers[%q]", name), name = name },
      [for table_name, table in server.tables : [
        { input = format("foreign_servers[%q].tables[%q]", name, table_name), name = table_name },
        [for i, column in table.columns : { input = format("foreign_servers[%q].tables[%q].columns[%d]", name, table_name, i), name = column }],
      ]],
    ]
  ])

  foreign_table_servers = transpose({
    for name, server in local.foreign_servers : name => [for table in keys(server.tables) : format("%q in the database %s", table, jsonencode(server.database))]
  })

  foreign_problems = flatten([
    [for name in nonsensitive(keys(var.foreign_servers)) : "foreign_servers[${jsonencode(name)}] is null. Remove it." if !can(local.foreign_servers[name])],
    [for named in local.foreign_names :
      "${named.input}: a name takes 1 to 63 bytes with no control character, and a column needs a type."
      if named.name == "" || length(replace(urlencode(named.name), "/%../", ".")) > 63 || can(regex("\\p{Cc}", named.name))
    ],
    [for table, servers in local.foreign_table_servers : "foreign_servers: ${join(" and ", servers)} each have a table ${table}. Rename one." if length(servers) > 1],
    [for name, server in local.foreign_servers : formatlist("foreign_servers[%q].%s", name, compact(flatten([
      can(local.databases[server.database]) ? "" : "database: ${jsonencode(server.database)} is not in databases. Declare it there; letter case counts.",
      [for i, input in ["wrapper", "extension"] :
        "${input}: give its name in lower case, such as \"postgres_fdw\", with only letters, digits, _ and -."
        if !can(regex("^[a-z0-9_][a-z0-9_-]{0,62}$", server.names[i])) && (i == 0 || server.names[1] != server.wrapper)
      ],
      server.wrapper == "postgres_fdw" && !contains(server.options, "host") ? "options: give host. Without it, PostgreSQL would connect to itself." : "",
      server.wrapper == "file_fdw" && (length(server.options) + length(server.users) > 0 || server.ca != null) ? "wrapper: file_fdw takes no options, users or ca_certificate. Give options for each table." : "",
      server.ca == false ? "ca_certificate: give certificates in PEM, and nothing else." : "",
      server.wrapper != "postgres_fdw" && server.wrapper != "file_fdw" && server.ca != null ? "ca_certificate: this is for postgres_fdw. Put the file into the image, and name it in the wrapper's own option." : "",
      [for role, options in server.users : formatlist("users[%q]: %s", role, compact([
        options == null || !can(local.roles[role]) ? "name one of roles, and give it its login." : "",
        server.wrapper == "postgres_fdw" && !try(contains(options, "user") && contains(options, "password"), true) ? "give it a user and a password." : "",
        try(length(distinct(options)) < length(options), false) ? "give user and password as attributes or in options, not both." : "",
      ]))],
      [for table_name, table in server.tables : formatlist("tables[%q]%s", table_name, compact([
        length(table.columns) == 0 ? ".columns: give at least one." : "",
        contains(table.options, "program") ? ".options: give program as the table's own attribute, a list of words." : "",
        server.wrapper == "file_fdw" && table.sources + (contains(table.options, "filename") ? 1 : 0) != 1 ? ": give one of content, program and options.filename." : "",
        server.wrapper != "file_fdw" && table.sources > 0 ? ": content and program are for file_fdw. Remove them." : "",
        alltrue([for variable in table.environment : can(regex("^[A-Za-z_][A-Za-z0-9_]*$", variable))]) ? "" : ".environment: a name takes letters, digits and underscores.",
      ]))],
    ])))],
  ])
}
