# shellcheck shell=bash disable=SC2154 # The platform sets the globals.
# What an apply does to the nodes, on any platform. That sets `cluster` and `nodes`, and defines:
#   die WORDS...
#   on NODE COMMAND...   runs it over SSH
#   show_log NODE
#   deliver NODE         succeeds once the node runs the configuration. It exits with 65 if the node
#                        refuses that, with 69 if it is known to be down, and otherwise says why not yet

readonly refused=65 down=69
absent_replicas=''

is_replica() {
  [[ $1 != pg[123] && $1 != witness ]]
}

replicas() {
  local node found=''
  for node in "${nodes[@]}"; do
    ! is_replica "$node" || found+="${found:+ }$node"
  done
  echo "$found"
}

# A data node has to be the first to take the settings: the trial on any other says nothing of its memory.
delivery_order() {
  local node first=''
  for node in "${nodes[@]}"; do
    [[ $node != pg[123] ]] || first+="$node "
  done
  echo "${first}witness $(replicas)"
}

# deliver_to_all TIMEOUT_SECONDS OLDER_REPLICAS. It adds those of these that it gives up on to `absent_replicas`.
deliver_to_all() {
  local waiting replica_deadline=$((SECONDS + 30))
  waiting=$(delivery_order)
  local timeout_seconds=$1 absent='' reasons='' delivered=false node status said next began told=$SECONDS
  local deadline=$((SECONDS + timeout_seconds))
  while [[ -n $waiting ]]; do
    # One reading of the clock for the whole round: a node that is slow to answer must not use up the time of those after it.
    next='' began=$SECONDS
    for node in $waiting; do
      status=0
      said=$(deliver "$node" 2>&1) || status=$?
      if ((status == 0)); then
        [[ -z $said ]] || echo "$said"
        echo "$node has booted, and runs the configuration."
        delivered=true
      elif ((status == refused)); then
        die "$said"
      elif [[ " $2 " == *" $node "* ]] && ((status == down || began >= replica_deadline || began >= deadline)); then
        echo "Warning: the read replica $node did not take the configuration, and catches up when it returns: $said"
        absent_replicas+=" $node"
      elif ((status != down && began < deadline)); then
        next+="${next:+ }$node"
      else
        absent+=" $node"
        reasons+="$node did not take the configuration: $said"$'\n'
      fi
    done
    waiting=$next
    if [[ -n $waiting ]] && ((SECONDS - told >= 30 && SECONDS < deadline)); then
      echo "Waiting up to $((deadline - SECONDS)) s more for $waiting."
      told=$SECONDS
    fi
    [[ -z $waiting ]] || sleep 0.5
  done

  [[ -n $absent ]] || return 0
  for node in $absent; do
    show_log "$node"
  done
  printf %s "$reasons" >&2
  $delivered || die "No node of '$cluster' has the configuration."
  die "The other nodes have it, and a node that returns catches up by itself. Restarts wait until then. Apply again once all are back."
}

# await_health TIMEOUT_SECONDS [ROLL_PENDING [OLDER_REPLICAS]]
await_health() {
  local line problems=() last='' older=${3-}
  while IFS= read -r line; do
    case $line in
      "exit 0") return 0 ;;
      "  - "*) problems+=("${line#  - }") ;;
      "exit "* | "The cluster is not ready:") ;;
      *) echo "$line" && last=$line ;;
    esac
  done < <(
    status=0
    on witness sudo "ROLL_PENDING=${2-}" "OLDER_REPLICAS=${older// /,}" "ABSENT_REPLICAS=${absent_replicas// /,}" \
      pgkeel wait --timeout "$1s" </dev/null 2>&1 >/dev/null || status=$?
    echo "exit $status"
  )
  on witness sudo pgkeel status </dev/null 2>&1 || true
  die "${problems[0]-$last}"$'\n'"The cluster '$cluster' did not become healthy. On a node, pgkeel status lists all problems," \
    "and sudo journalctl -u 'pgkeel*' shows more."
}

# converge 'TIMEOUT_SECONDS ROLL_PENDING [OLDER_REPLICA...]' [BOOT_TIMEOUT_SECONDS]. An older replica is one whose machine
# this apply has not made. Progress goes to stdout, and what `verdict` tells to stderr.
converge() {
  local timeout_seconds roll_pending older_replicas
  read -r timeout_seconds roll_pending older_replicas <<<"$1"
  deliver_to_all "${2-$timeout_seconds}" "$older_replicas"
  await_health "$timeout_seconds" "$roll_pending" "$older_replicas"
  echo converged >&2
}

# Runs before pg3 and its disk go. Terraform does not tell whether the other nodes go too, so this
# stands in the way only where a node says that they would lose commits.
release_pg3() {
  [[ -z ${PGKEEL_ABANDON-} ]] || return 0
  local patience=20s
  ! pg3_is_needed || patience=1m
  on pg3 sudo pgkeel drain --timeout "$patience" </dev/null || ! pg3_is_needed ||
    die "pg3 may hold the only copy of some commits, so it stays. Repair the cluster and apply again." \
      "To destroy the whole cluster as it is, set PGKEEL_ABANDON=1."
}

# Runs before a read replica goes, and never stands in the way.
release_replica() {
  [[ -n ${PGKEEL_ABANDON-} ]] || on "$1" sudo pgkeel drain --timeout 45s </dev/null || echo "$1 was not drained, and goes all the same."
}

pg3_is_needed() {
  local node report
  for node in witness pg1 pg2 pg3; do
    report=$(on "$node" pgkeel status --json </dev/null 2>/dev/null | tr -d '[:space:]') || true
    [[ -z $report ]] || break
  done
  [[ $report == *'"primary":"pg3"'* ]] || [[ $report =~ \"sync\":\[[^]]*\"pg3\" && $report != *'"state":"serving"'* ]]
}
