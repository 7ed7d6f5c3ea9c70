# shellcheck shell=bash disable=SC2154 # `host` sets the globals.
# Disks: sparse files that hold an ext4 filesystem.

# The disk named backup is the witness's second, and lies outside what a destroy removes.
disk_file() {
  if [[ $1 == backup ]]; then echo "$state/backups/$cluster.ext4"; else echo "$home/disks/$1.ext4"; fi
}

# The file gets its name only once it is formatted, and a file with that name is never formatted again.
disk_create() {
  local disk size_gb=$2 postgres=543
  disk=$(disk_file "$1")
  [[ ! -e $disk ]] || return 0
  rm -f "$disk.new"
  truncate --size "${size_gb}G" "$disk.new"
  mkfs.ext4 -q -m 0 -L "pgkeel-${1:0:9}" -E "root_owner=$postgres:$postgres" "$disk.new"
  mv "$disk.new" "$disk"
}

# The witness reads the backups of another cluster from that one's disk. The name - stands for none.
disk_attach_source() {
  local source=$state/backups/$1.ext4
  [[ $1 != - ]] || return 0
  [[ -e $source ]] ||
    die "restore_from.name: this machine has no backups of '$1'. It has those of: $(find "$state/backups" -name '*.ext4' -printf '%f ' | sed 's/\.ext4//g')"
  [[ $1 == "$cluster" ]] || ln -sf "$source" "$home/disks/source"
}

# A mounted ext4 grows only with a capability that root lacks on many machines, so the nodes reboot in turn.
disk_grow() {
  local node=${1/backup/witness} timeout_seconds=$2 bytes=$(($3 << 30)) disk size
  disk=$(disk_file "$1")
  size=$(stat --format %s "$disk")
  # A backup disk may come from an earlier, larger cluster.
  ((bytes >= size)) || [[ $1 == backup ]] || die "machine.disk_gb: the data disk of $node has $((size >> 30)) GB, and cannot shrink. Restore the value."
  ((bytes > size)) || [[ -e $disk.growing ]] || return 0

  cgroup_enter converge
  exec 9<"$home/disks"
  flock 9
  if machine_is_on "$node"; then
    if is_replica "$node"; then release_replica "$node"; else on "$node" sudo pgkeel drain </dev/null; fi
  fi
  machine_power_off "$node"
  if ! eventually disk_is_released "$1"; then
    machine_power_on "$node"
    die "The backup disk cannot grow while a cluster that was restored from it has it attached. Restore backup.disk_gb."
  fi
  # The marker file survives an interruption, after which the file has its size and the file system has not.
  touch "$disk.growing"
  truncate --size ">$bytes" "$disk"
  # Exit code 1 means that errors were repaired.
  e2fsck -fp "$disk" || (($? == 1))
  resize2fs "$disk"
  rm "$disk.growing"
  machine_power_on "$node"
  await_boot "$node"
  # A larger disk may be just what a broken replica is waiting for.
  await_health "$timeout_seconds" false "$(replicas)"
}

disk_remove() {
  # Terraform forgets a tainted machine without stopping it.
  machine_remove "$1"
  rm -f "$home/disks/$1".ext4{,.growing}
}

disk_is_released() {
  [[ -z $(losetup --associated "$(disk_file "$1")") ]]
}

disk_await_release() {
  eventually disk_is_released "$1" || die "The data disk of $1 is still in use: $(losetup --associated "$home/disks/$1.ext4")"
}
