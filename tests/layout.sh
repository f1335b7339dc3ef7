#!/usr/bin/env bash
# Imports run one way only, between folders and between the rooms of each, and only the catalog matches tests' names.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

declare -A may_use=(
  [common]="" [proto]="" [peaks]="common" [catalog]="common peaks proto" [kernels]="common catalog"
  [logs]="common proto" [worker]="common peaks proto catalog logs kernels" [coordinator]="common peaks proto catalog logs"
  [job]="common proto catalog worker coordinator" [cli]="common peaks proto catalog worker coordinator job"
)
status=0
complain() {
  echo "FAILED: $*"
  status=1
}

# A line for each import: the file that imports, and the one that it does.
imports=$(grep -rE '^#include ("|<fleetpeak/)' "${!may_use[@]}" | sed -E '/\.inc"/d; s|<fleetpeak/|"peaks/|; s/:#include "/ /; s/[">].*//')
while read -r from to; do
  [[ " ${from%%/*} ${may_use[${from%%/*}]} " == *" ${to%%/*} "* ]] || complain "$from includes $to"
done <<<"${imports:?}"
# A file that is in no room counts as one by itself.
sed -E 's#([a-z]+/[a-z_]+)[^ ]*#\1#g' <<<"$imports" | grep -v ^peaks | tsort >/dev/null || complain "rooms import each other"

names=$("$1/fleetpeak" complete -- run --only "" | grep -v '^\(fp\|bf\|int32\|dp4a\|tensor_\)' | paste -sd '|')
if grep -rnE "(==|!=|starts_with\(|includes\(|startsWith\() ?[\"'](${names:?}|gemm_?|sweep_?|dram_)[\"']" worker coordinator job cli; then
  complain "those lines match a test's name; give its record a trait"
fi
exit "$status"
