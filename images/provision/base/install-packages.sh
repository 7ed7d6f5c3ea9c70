#!/usr/bin/env bash
set -euo pipefail

packages=(
  "postgresql-$POSTGRESQL_MAJOR" "postgresql-$POSTGRESQL_MAJOR-repmgr"
  pgbouncer pgpool2 haproxy pgbackrest keepalived pgreplay redis-tools
  prometheus-node-exporter prometheus-postgres-exporter
  prometheus-pgbouncer-exporter prometheus-pgbackrest-exporter
  systemd systemd-sysv systemd-resolved libnss-myhostname libpam-systemd dbus polkitd sudo
  cloud-init cloud-guest-utils e2fsprogs
  openssh-server ca-certificates iproute2 nftables procps less locales tzdata
)

# Hundreds of lines from dpkg are of use only when it fails.
apt_get() {
  local output
  if ! output=$(apt-get -qq --no-install-recommends -o Dpkg::Use-Pty=false \
    -o Dpkg::Options::=--force-confold -o Dpkg::Options::=--force-unsafe-io "$@" 2>&1); then
    echo "$output" >&2
    return 1
  fi
}

# These go in first, since some of them steer how packages install.
tar -C /tmp/files -c --owner=0 --group=0 --mode=u=rwX,go=rX etc | tar -C / -x --no-overwrite-dir
rm -r /tmp/files

# No service starts during the build.
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d

# A data disk outlives its image, so the owner's id must not depend on the order of installation.
groupadd --system --gid 543 postgres
useradd --system --uid 543 --gid postgres --home-dir /var/lib/postgresql --shell /bin/bash postgres

apt_get update --error-on=any
if ! apt-cache show "postgresql-$POSTGRESQL_MAJOR-repmgr" &>/dev/null; then
  offered=$(apt-cache pkgnames postgresql- | sed -n 's/^postgresql-\([0-9]*\)-repmgr$/\1/p' | paste -sd ' ')
  echo "postgresql_major is $POSTGRESQL_MAJOR, but the mirror has PostgreSQL with repmgr only in version: $offered." \
    "Add a source that has it with apt_files." >&2
  exit 1
fi
echo "Installing PostgreSQL $POSTGRESQL_MAJOR and the other packages"
apt_get dist-upgrade
apt_get install "${packages[@]}"

update-locale LANG=C.UTF-8
mkdir -p /usr/lib/pgkeel
ln -s "/usr/lib/postgresql/$POSTGRESQL_MAJOR" /usr/lib/pgkeel/postgresql
