# shellcheck shell=bash disable=SC2154 # `host` sets the globals.
# A cluster's claim on its name and its addresses, and the sweep that removes all of it.

cluster_is_ours() {
  [[ -e $home/cluster.json && $(cluster_setting owner) == "$owner" ]]
}

cluster_setting() {
  jq -r --arg key "$1" '.[$key]' "$home/cluster.json"
}

cluster_nodes() {
  local file
  for file in "$home"/machines/*/machine.json; do
    [[ ! -e $file ]] || basename "${file%/*}"
  done
}

cluster_create() {
  local settings=$1 tool
  for tool in ip jq mkfs.ext4 nft ssh systemd-nspawn; do
    command -v "$tool" >/dev/null ||
      die "$tool is missing. Install e2fsprogs, iproute2, jq, nftables, openssh-client and systemd-container."
  done

  if ! cluster_is_ours; then
    [[ ! -e $home/cluster.json ]] ||
      die "A cluster named '$cluster' already exists on this machine, made from $(cluster_setting root_module)." \
        "Choose another name, or destroy that cluster. If its state is lost, this deletes it and its data:" \
        "$scripts/host $cluster $(cluster_setting owner) remove-cluster"
    network_require_free "$(jq -r .cidr <<<"$settings")"
    mkdir -p "$home"/{disks,machines}
    jq --arg owner "$owner" '.owner = $owner' <<<"$settings" >"$home/cluster.json.new"
    mv "$home/cluster.json.new" "$home/cluster.json"
  fi
  network_up
}

# Assumes nothing about how far an apply came. The claim goes last, so that a failed sweep can be repeated.
cluster_remove() {
  local disk
  cgroup_remove ""
  for disk in "$home"/disks/*.ext4; do
    disk_await_release "$(basename "$disk" .ext4)"
  done
  network_down
  rm -rf --one-file-system "$home"/{disks,machines}
  rm -r "$home"
  image_prune
  cgroup_await_reaping
  echo "Removed the cluster '$cluster'."
  [[ ! -e $(disk_file backup) ]] || echo "Its backups stay in $(disk_file backup), until you delete that."
}

# Asks isolated nodes last: they answer, but see only themselves.
cluster_status() {
  local node code report connected=() isolated=()
  for node in "${nodes[@]}"; do
    if ! machine_is_on "$node" || cgroup_reports "$node" "frozen 1"; then
      continue
    elif network_is_isolated "$node"; then
      isolated+=("$node")
    else
      connected+=("$node")
    fi
  done
  for node in "${connected[@]}" "${isolated[@]}"; do
    code=0
    report=$(machine_ssh "$node" sudo pgkeel status "${@@Q}" </dev/null) || code=$?
    if ((code < 3)); then
      echo "$report"
      return "$code"
    fi
  done
  [[ -z ${report-} ]] || echo "$report"
  echo "No node of '$cluster' reports a status. If they are powered off, 'scripts/lab up' starts them." >&2
  return 3
}
