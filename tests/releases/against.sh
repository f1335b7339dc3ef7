#!/usr/bin/env bash
# Runs a release beside this tree's build/fleetpeak. It is not in CI, which would have to build the release.
#
#   tests/releases/against.sh RELEASED_PROGRAM protocol    after any change to proto/
#   tests/releases/against.sh RELEASED_PROGRAM output      after a change that is meant to change no result
old=$(realpath "$1")
# shellcheck source=tests/releases/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
new=$releases/../../build/fleetpeak
take_site_files "$releases/d05a901"
export FLEETPEAK_NOISE_SEED=${FLEETPEAK_NOISE_SEED:-1}

# Without what differs from one run to the next.
steady() {
  sed -E 's/[0-9]{8}-[0-9]{6}-[0-9a-f]{10}/RUN/g; s/20[0-9-]{8}T[0-9:]{8}Z/TIME/g
    /^\{"schema"/s/"seconds": [^,]*, "fleetpeak_version"/"fleetpeak_version"/; /Run RUN, suite/s/, [0-9.]+ s//
    s/"(reported_at|age_seconds|time|uptime_seconds|energy_j)": [0-9.e+-]+//g; /_seconds\{/d'
}

# What arrived, and what failed. The figures are left out, since each release has its own simulator and thresholds.
gist() {
  jq -c 'def failed: [.findings[] | select(.severity == "fail") | .code];
    .nodes[] | [.host, failed, has("network")], (.gpus[] | [.uuid, failed, [.results[] | [.test, .verified, .value > 0]]])'
}

# report_to COORDINATOR WORKER: prints the gist of the worker's reports, and of the fleet view that they leave.
report_to() {
  rm -f coordinator.db log
  start_coordinator "$1" --table table.toml
  exits 0 "$2" run --simulate fleet.toml --suite acceptance --coordinator "$address" --format json | gist
  exits 1 "$2" run --simulate faulty.toml --suite acceptance --coordinator "$address" --format json | gist
  exits 1 "$2" report --coordinator "$address" --format json | gist
  "$2" history gpu2 --coordinator "$address" --format json | jq -c '.cards[] | [.uuid, [.entries[].suite]]'
  "$2" clear gpu1 --coordinator "$address" | grep cleared
  stop_coordinator
  [[ ! -e local.db.spool ]] || fail "a run was not delivered"
}

# outputs PROGRAM FLEET SUITE
outputs() {
  rm -f local.db
  "$1" run --simulate "$2" --suite "$3" --format json || echo "status $?"
  for format in json csv table prometheus; do "$1" report --all --format $format || echo "status $?"; done
}

case $2 in
  protocol)
    report_to "$old" "$old" >expected
    report_to "$new" "$old" >got
    diff expected got || fail "the release's worker gets other answers"
    echo "The release's worker gets the same results and failures from this coordinator as from its own."
    # Its suites may have more tests than the release's.
    report_to "$new" "$new" >expected
    report_to "$old" "$new" >got
    diff expected got || fail "the release's coordinator gives other answers"
    echo "The release's coordinator gives this worker the same results and failures as this one does."
    start_coordinator "$old" --table table.toml
    printf '[[faults]]\nhost = "gpu1"\nkind = "xid_error"\n' | cat fleet.toml - >xid.toml
    exits 1 "$new" run --simulate xid.toml --coordinator "$address" >/dev/null
    stop_coordinator
    echo "An Xid fails the job, whether or not that coordinator knows of inspections."
    ;;
  output)
    for fleet in "$releases"/../../configs/fleets/{demo,healthy}.toml faulty.toml "${@:3}"; do
      for suite in quick health acceptance; do
        outputs "$old" "$fleet" $suite >expected
        outputs "$new" "$fleet" $suite >got
        diff <(steady <expected) <(steady <got) | cut -c -300 | head -20 || fail "${fleet##*/} differs under $suite"
        echo "${fleet##*/}, $suite: the same $(wc -c <got) bytes"
      done
    done
    ;;
  *) fail "give protocol or output" ;;
esac
