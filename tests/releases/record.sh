#!/usr/bin/env bash
# Records what a release stores and prints, for open.sh to hold later ones to. All its cards are simulated.
#
#   tests/releases/record.sh BUILT_SOURCE_TREE FOLDER
#
# FOLDER/site has the fleet, its faults, the suite and the policy to run with.
tree=$(realpath "$1")
folder=$(realpath "$2")
program=$tree/build/fleetpeak
# shellcheck source=tests/releases/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
take_site_files "$folder"

"$program" run --simulate fleet.toml --db first.db >/dev/null
"$program" suggest --db first.db --output table.toml
site=(--table table.toml --policy policy.toml)
start_coordinator "$program" "${site[@]}"
for place in "--db=local.db" "--coordinator=$address"; do
  exits 0 "$program" run --simulate fleet.toml --suite suite.toml "${site[@]}" "$place" >/dev/null
  exits 1 "$program" run --simulate faulty.toml --suite suite.toml "${site[@]}" "$place" >/dev/null
done
print_stored "$program"
list_flags "$program" >"$folder/flags.txt"
list_fields "$tree" >"$folder/fields.txt"
list_metrics >"$folder/metrics.txt"
stop_coordinator
exits 1 "$program" run --simulate faulty.toml --suite suite.toml "${site[@]}" --coordinator "$address" \
  --timeout 8 --format json >printed/spooled.json

cp table.toml "$folder/site/"
tar --create --gzip --owner=0 --group=0 --file "$folder/stored.tar.gz" local.db coordinator.db local.db.spool printed
