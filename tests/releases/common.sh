# What recording a release and testing against one have in common. Each script works in a scratch folder.
# shellcheck shell=bash disable=SC2034  # its variables are for those scripts
set -euo pipefail
releases=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
scratch=$(mktemp -d)
coordinator_pid=
trap 'stop_coordinator; rm -rf "$scratch"' EXIT
cd "$scratch"
export LC_ALL=C FLEETPEAK_DB=$scratch/local.db

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# exits STATUS COMMAND...
exits() {
  local status=0
  "${@:2}" || status=$?
  ((status == $1)) || fail "'${*:2}' exited with $status, not $1"
}

# Copies a release's site files here, and makes of them a fleet with faults.
take_site_files() {
  cp "$1"/site/*.toml .
  cat fleet.toml faults.toml >faulty.toml
}

# start_coordinator PROGRAM FLAG...: on coordinator.db. Sets $address and $http.
start_coordinator() {
  "$1" coordinator --db coordinator.db --listen 127.0.0.1:0 --http 127.0.0.1:0 --stale-hours 1e6 "${@:2}" 2>log &
  coordinator_pid=$!
  until grep -qs 'listening on' log; do
    kill -0 "$coordinator_pid" || fail "$(cat log)"
    sleep 0.05
  done
  address=$(sed -n 's/.*listening on //p' log)
  http=$(sed -n 's/.*HTTP on //p' log)
}

stop_coordinator() {
  [[ -z $coordinator_pid ]] || { kill "$coordinator_pid" && wait "$coordinator_pid"; } || true
  coordinator_pid=
}

# print_stored PROGRAM: what it makes of local.db and of the running coordinator, into printed/.
print_stored() {
  local kernel=(--dtype fp32 --ops 2e9 --bytes 12e9 --time 4.2ms)
  mkdir -p printed
  exits 1 "$1" report --format json >printed/report.json
  exits 1 "$1" report --format csv >printed/report.csv
  "$1" history --format json >printed/runs.json
  "$1" history gpu3 --format json >printed/history.json
  "$1" compare --format json >printed/compare.json
  "$1" peak --name "NVIDIA X1" --table table.toml --format json >printed/peak.json
  "$1" roofline --run --host gpu1 --gpu 0 "${kernel[@]}" --format json >printed/roofline.json
  exits 1 "$1" report --coordinator "$address" --format json >printed/fleet.json
  exits 1 "$1" report latest --coordinator "$address" --format json >printed/delivered.json
}

# list_flags PROGRAM: each command's flags and choices, and the names of the suites and tests.
list_flags() {
  local command flag
  for command in $("$1" complete -- ""); do
    for flag in $("$1" complete -- "$command" -); do
      echo "$command $flag"
      "$1" complete -- "$command" "$flag" "" | sed "s/^/$command $flag /"
    done
    "$1" "$command" --help | sed -n "s/^ *\(-[a-z]\),.*/$command \1/p"
  done | sort
}

# list_fields SOURCE_TREE: the messages are the JSON, the stored records and the RPCs alike.
list_fields() {
  local file
  for file in "$1"/proto/*.proto; do [[ $file == */child.proto ]] || cat "$file"; done | awk '
    { sub(/ *\/\/.*/, ""); sub(/^ +/, "") }
    /^(message|enum|service|oneof) .*\{$/ { ++depth; name[depth] = name[depth - 1] $2 "."; next }
    /^\}/ { --depth }
    depth && /;$/ { print name[depth], $0 }' | sort
}

# Each metric of the running coordinator, with its labels.
list_metrics() {
  curl -sf "http://$http/metrics" | sed -E '/^# HELP/d; /^#/!{s/="[^"]*"//g; s/ [^ ]*$//}' | sort -u
}
