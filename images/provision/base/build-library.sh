#!/usr/bin/env bash
# Compiles images/library against the PostgreSQL that is installed, and removes all that this took.
set -euo pipefail

installed() {
  dpkg-query --show --showformat '${binary:Package}\n' | sort
}

apt_get() {
  apt-get -qq --no-install-recommends -o Dpkg::Use-Pty=false -o Dpkg::Options::=--force-unsafe-io "$@" >/dev/null
}

echo "Building the library that PostgreSQL preloads"
cd /tmp/library
installed >before
apt_get install gcc libc6-dev libssl-dev libkrb5-dev
# Only unpacked, since it depends on clang and LLVM.
apt_get -o APT::Sandbox::User=root download "postgresql-server-dev-$POSTGRESQL_MAJOR"
dpkg-deb --extract postgresql-server-dev-*.deb headers

gcc -shared -fPIC -O2 -s -fvisibility=hidden -fno-strict-aliasing -fwrapv -fstack-protector-strong -D_GNU_SOURCE \
  -Wall -Wextra -Wno-unused-parameter -Wmissing-prototypes -Werror -Wl,-z,relro,-z,now \
  -isystem "headers/usr/include/postgresql/$POSTGRESQL_MAJOR/server" -o pgkeel.so ./*.c
install -m 0644 pgkeel.so /usr/lib/pgkeel/postgresql/lib/

mapfile -t added < <(installed | comm -13 before -)
apt_get purge "${added[@]}"
rm -r /tmp/library
