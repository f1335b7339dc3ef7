#!/usr/bin/env bash
# Inspects this machine over and over while a soak keeps its GPU busy, and compares that soak with one that is left
# alone. They take turns, so that both see the same temperatures.
#
#   bench/beside_a_job.sh [PROGRAM]
set -euo pipefail

program=${1:-build/fleetpeak}
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

soak() { "$program" run --only sustained --duration 8 --db :memory: --format csv >>"$folder/$1.csv"; }

soak warm-up
for turn in alone beside beside alone alone beside; do
  soak "$turn" &
  while [[ $turn == beside && -n $(jobs -r) ]]; do
    started=$EPOCHREALTIME
    status=0
    "$program" run --suite inspect --db "$folder/runs.db" >/dev/null || status=$?
    echo "$started,$EPOCHREALTIME,$status" >>"$folder/times"
  done
  wait $!
done

awk -F, '
  FILENAME ~ /times$/ { s = $2 - $1; total += s; ++count; failed += $3 != 0; if (s > slowest) slowest = s; next }
  $1 == "host" { for (i = 1; i <= NF; ++i) column[$i] = i; next }
  FILENAME ~ /alone/ { alone += $column["value"] }
  FILENAME ~ /beside/ { beside += $column["value"] }
  END {
    printf "%d of %d inspections passed\n", count - failed, count
    printf "wall time: mean %.2f s, slowest %.2f s (target 1 s)\n", total / count, slowest
    printf "the soak lost %.2f%% (target 1%%)\n", 100 * (1 - beside / alone)
    exit !(failed == 0 && slowest < 1 && beside > 0.99 * alone)
  }' "$folder/times" "$folder/alone.csv" "$folder/beside.csv"
