#!/usr/bin/env bash
# Fails the build if the image holds something that nodes must not share, or would contact anything by itself.
set -euo pipefail

status=0
fail() {
  echo "The image is unfit: $*" >&2
  status=1
}

# refuse WHAT COMMAND...: the command must find nothing.
refuse() {
  local what=$1 found
  shift
  found=$("$@") || true
  [[ -z $found ]] || fail "it holds $what: ${found//$'\n'/, }"
}

# The last assignment wins, across the file and its drop-ins.
resolved_setting() {
  systemd-analyze cat-config systemd/resolved.conf | grep "^$1=" | tail -n 1
}

writable=(/etc /home /opt /root /srv /usr/local /var)
refuse "a private key" grep -rlIE -D skip -- '^-----BEGIN [A-Z ]*PRIVATE KEY-----' "${writable[@]}"
refuse "an SSH identity" find "${writable[@]}" -name 'ssh_host_*' -o -name 'authorized_keys*'
refuse "a database" find "${writable[@]}" -name PG_VERSION -o -path '/etc/postgresql/*/*' -prune
refuse "a machine id" find /etc/machine-id /var/lib/dbus -name machine-id -type f -size +0
refuse "a password for" sed -n 's/^\([^:]*\):[^!*].*/\1/p' /etc/shadow
refuse "pgkeel's node files" find /etc -path '/etc/pgkeel/*.json'
refuse "an apt proxy" grep -rliE '^[^#/]*proxy' /etc/apt/apt.conf.d
refuse "apt credentials" find /etc/apt -type f -path '/etc/apt/auth.conf*'
refuse "apt credentials" grep -rlE '^[^#]*://[^/[:space:]]*@' /etc/apt/sources.list /etc/apt/sources.list.d --no-messages

[[ -s /usr/lib/pgkeel/postgresql/lib/pgkeel.so ]] || fail "it lacks the library that PostgreSQL preloads"
# Whoever adds packages or a script may want one.
if [[ $HAS_EXTRAS == false ]]; then
  refuse "a compiler" find /usr/bin /usr/libexec -regextype posix-extended \
    -regex '.*/(cc1?|clang(-[0-9]+)?|([^/]+-)?gcc(-[0-9]+)?)' -xtype f
fi

time_daemons='ntp|timesync' time_sources='' datasource=NoCloud
case $IMAGE in
  container) time_daemons+='|chrony' ;;
  ami) time_sources='server 169.254.169.123' datasource=Ec2 ;;
esac
refuse "a time daemon" find -L /etc/systemd/system -regextype posix-extended -regex ".*\.wants/.*($time_daemons).*" -type f
if [[ $IMAGE != container ]]; then
  found=$(grep -rhoE '^(server|pool|peer) \S+' /etc/chrony) || true
  [[ $found == "$time_sources" ]] || fail "chrony's sources are '$found' and not '$time_sources'"
fi

[[ $(readlink /etc/resolv.conf) == */run/systemd/resolve/* ]] || fail "/etc/resolv.conf is not systemd-resolved's"
for setting in FallbackDNS= LLMNR=no MulticastDNS=no; do
  [[ $(resolved_setting "${setting%=*}") == "$setting" ]] || fail "systemd-resolved lacks $setting"
done

for timer in apt-daily.timer apt-daily-upgrade.timer; do
  [[ $(systemctl is-enabled "$timer") == masked ]] || fail "$timer is not masked"
done

datasources=$(grep -h '^datasource_list:' /etc/cloud/cloud.cfg /etc/cloud/cloud.cfg.d/*.cfg | tail -n 1) || true
[[ $datasources == "datasource_list: [$datasource]" ]] || fail "cloud-init is not pinned to $datasource"

sshd_settings=$(sshd -G)
for setting in permitrootlogin passwordauthentication kbdinteractiveauthentication; do
  grep -qx "$setting no" <<<"$sshd_settings" || fail "sshd does not have '$setting no'"
done

exit "$status"
