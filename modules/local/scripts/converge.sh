# shellcheck shell=bash disable=SC2154 # `host` sets the globals.
# This platform's part of modules/cluster/scripts/converge.sh.

boot_timeout_seconds=180

# Reads one {node, configuration} document for each node from stdin.
converge_from_stdin() {
  configurations=$(cat)
  # From here on a destroy ends this script too, should an interrupted apply leave it behind.
  cgroup_enter converge
  converge "$1" "$boot_timeout_seconds"
}

on() {
  (machine_ssh "$@")
}

show_log() {
  echo "Log of $1:"
  machine_logs "$1" --boot --lines 20 --unit 'pgkeel*' --unit 'cloud-*'
}

deliver() {
  local node=$1 errors result=$home/machines/$1/changes/var/lib/cloud/data/result.json
  if ! machine_is_on "$node"; then
    echo "it is powered off. 'scripts/lab power-on $node' starts it."
    return "$down"
  elif cgroup_reports "$node" "frozen 1"; then
    echo "it is frozen. 'scripts/lab thaw $node' lets it go on."
    return "$down"
  elif [[ ! -s $result ]] || ! errors=$(jq -r '.v1.errors[]' "$result"); then
    echo "cloud-init has not finished."
    return 1
  elif [[ -n $errors ]]; then
    show_log "$node"
    echo "cloud-init failed on $node: $errors"
    return "$refused"
  fi
  on "$node" sudo pgkeel configure < <(printf %s "$configurations" | jq -j --arg node "$node" 'select(.node == $node).configuration')
}

await_boot() {
  local node
  for node in "$@"; do
    eventually on "$node" true </dev/null &>/dev/null || { show_log "$node" && die "$node does not answer SSH."; }
  done
}

# Runs before a destroy, and never stands in its way.
archive_last_wal() {
  on witness sudo timeout 20 pgkeel backup --wal </dev/null || echo "The last minute's commits may be missing from the backups."
}
