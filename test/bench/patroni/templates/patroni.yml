scope: bench
name: {{.Self}}
restapi:
  listen: {{.Address}}:8008
  connect_address: {{.Address}}:8008
etcd3:
  hosts:
{{- range .Nodes}}
    - {{.}}:2379
{{- end}}
bootstrap:
  dcs:
{{- if .Fastest}}
    ttl: 20
    loop_wait: 1
    retry_timeout: 3
{{- else if .Freezable}}
    ttl: 3600
    retry_timeout: 1200
{{- end}}
    synchronous_mode: true
    postgresql:
      use_pg_rewind: true
      parameters: {{.Settings}}
  initdb:
    - data-checksums
    - no-sync
    - encoding: UTF8
    - locale: C.UTF-8
    - locale-provider: builtin
    - builtin-locale: C.UTF-8
postgresql:
  listen: {{.Address}}:5432
  connect_address: {{.Address}}:5432
  data_dir: /var/lib/pgkeel/data
  bin_dir: /usr/lib/pgkeel/postgresql/bin
  use_unix_socket: true
  basebackup:
    checkpoint: fast
  authentication:
    superuser: {username: postgres, password: {{.Password}}, sslmode: require}
    replication: {username: replicator, password: {{.Password}}, sslmode: verify-full, sslrootcert: /etc/bench/ca.crt}
  parameters:
    unix_socket_directories: /run/postgresql
    ssl: "on"
    ssl_cert_file: /etc/bench/node.crt
    ssl_key_file: /etc/bench/node.key
  pg_hba:
    - local all postgres peer
    - hostssl all all samenet scram-sha-256
    - hostssl replication replicator samenet scram-sha-256
watchdog:
  mode: "off"
