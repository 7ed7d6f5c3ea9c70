#!/usr/bin/env bash
# Puts apt_files in place, and refuses package_files that cannot fit before the time goes into installing the rest.
set -euo pipefail
shopt -s nullglob

tar -C /tmp -xf /tmp/site.tar --no-same-owner
rm /tmp/site.tar
chmod -R u=rwX,go=rX /tmp/site

for file in /tmp/site/apt_files/*; do
  case $file in
    *.sources | *.list) folder=sources.list.d ;;
    *.asc | *.gpg) folder=keyrings ;;
    *.pref) folder=preferences.d ;;
    *.conf) folder=apt.conf.d ;;
  esac
  install -D -m 0644 -t "/etc/apt/$folder" "$file"
done

refuse() {
  echo "package_files: ${file##*/} $*" >&2
  exit 1
}

for file in /tmp/site/package_files/*; do
  contents=$(dpkg-deb --contents "$file") || refuse "is not a Debian package, or is cut short."

  architecture=$(dpkg-deb --field "$file" Architecture)
  [[ $architecture == all || $architecture == "$(dpkg --print-architecture)" ]] ||
    refuse "is for $architecture, and the image for $(dpkg --print-architecture)."

  # apt would install the other PostgreSQL beside ours, which would never see these files.
  majors=$(sed -nE 's,.* \./usr/(lib|share)/postgresql/([0-9]+)/.*,\2,p' <<<"$contents" | sort -u | paste -sd ' ')
  [[ -z $majors || " $majors " == *" $POSTGRESQL_MAJOR "* ]] ||
    refuse "is for PostgreSQL $majors, and postgresql_major is $POSTGRESQL_MAJOR."

  # apt takes any other name for that of a package on the mirror.
  [[ $file == *.deb ]] || mv "$file" "$file.deb"
done
