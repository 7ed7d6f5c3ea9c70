#!/usr/bin/env bash
set -euo pipefail
shopt -s nullglob

read -ra packages <<<"$EXTRA_PACKAGES"
if ((${#packages[@]})); then
  apt-get install -qq --no-install-recommends -o Dpkg::Use-Pty=false -- "${packages[@]}"
fi

# The file wins even where the mirror has that package in a later version.
files=(/tmp/site/package_files/*)
if ((${#files[@]})); then
  apt-get install -qq --no-install-recommends --no-remove --reinstall --allow-downgrades -o Dpkg::Use-Pty=false -- "${files[@]}" || {
    echo "package_files: apt cannot install ${files[*]##*/}. Build for Debian 13 and PostgreSQL $POSTGRESQL_MAJOR, and add what the mirror lacks." >&2
    exit 1
  }
fi
rm -r /tmp/site

if [[ -s /tmp/extra-script ]]; then
  chmod +x /tmp/extra-script
  /tmp/extra-script
fi
rm /tmp/extra-script
