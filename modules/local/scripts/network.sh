# shellcheck shell=bash disable=SC2154 # `host` sets the globals.
# A bridge in a network namespace of its own, with a port for each node and one for this machine.

namespace=pgkeel-$cluster
# Interface names hold 15 characters.
uplink=pgk$(printf %s "$cluster" | sha256sum | cut -c 1-12)

on_bridge() {
  nsenter --net="/run/netns/$namespace" "$@"
}

network_require_free() {
  local cidr=$1 taken
  # VPNs write their default route as two halves.
  taken=$({ ip -4 route show table all match "$cidr" && ip -4 route show table all root "$cidr"; } |
    awk '!/^([a-z]+ )?(default|0\.0\.0\.0\/1|128\.0\.0\.0\/1) / && !found++')
  [[ -z $taken ]] ||
    die "The network $cidr overlaps a route of this machine (${taken% }). Set network_cidr to a free range."

  # After a reboot, other clusters have no route until they are powered on.
  taken=$(find "$state/clusters" -maxdepth 2 -name cluster.json -exec cat {} + | jq -r --arg cidr "$cidr" --arg name "$cluster" '
    def span: [scan("[0-9]+") | tonumber] | (.[0] * 16777216 + .[1] * 65536 + .[2] * 256 + .[3]) as $first
      | {$first, beyond: ($first + pow(2; 32 - .[4]))};
    ($cidr | span) as $ours
    | select(.name != $name and (.cidr | span | .first < $ours.beyond and $ours.first < .beyond)) | .name')
  [[ -z $taken ]] ||
    die "The network $cidr overlaps that of the cluster '${taken%%$'\n'*}'. Set network_cidr to a free range."
}

# The uplink comes up last, so a network that has it is whole.
network_is_up() {
  [[ -e /run/netns/$namespace && -n $(ip link show dev "$uplink" up 2>/dev/null) ]]
}

network_up() {
  ! network_is_up || return 0
  local cidr address
  cidr=$(cluster_setting cidr)
  address=$(cluster_setting host_address)
  if [[ ! -e /run/netns/$namespace ]] || ! on_bridge ip link show dev host &>/dev/null; then
    network_down
    network_require_free "$cidr"
    ip netns add "$namespace"
    on_bridge nft --file "$scripts/bridge.nft" --define "host=$address" --define "endpoint=$(cluster_setting endpoint_address)"
    on_bridge ip link add switch up type bridge
    ip link add "$uplink" address "$(cluster_setting host_mac)" type veth peer name host netns "$namespace"
  fi
  on_bridge ip link set dev host master switch up
  ip address replace "$address/${cidr#*/}" dev "$uplink"
  ip link set dev "$uplink" up
}

network_down() {
  ! ip link show dev "$uplink" &>/dev/null || ip link delete dev "$uplink"
  [[ ! -e /run/netns/$namespace ]] || ip netns delete "$namespace"
}

network_unplug() {
  # The kernel removes the port by itself soon after a node has shut down.
  on_bridge ip link delete dev "$1" 2>/dev/null || ! on_bridge ip link show dev "$1" &>/dev/null
}

network_is_isolated() {
  on_bridge nft get element bridge pgkeel isolated "{ \"$1\" }" &>/dev/null
}

network_isolate() {
  machine_require_on "$1"
  on_bridge nft add element bridge pgkeel isolated "{ \"$1\" }"
}

network_heal() {
  ! network_is_isolated "$1" || on_bridge nft delete element bridge pgkeel isolated "{ \"$1\" }"
}
