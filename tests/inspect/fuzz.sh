#!/usr/bin/env bash
# Fuzzes the parsers of recordings under AddressSanitizer and UndefinedBehaviorSanitizer. It needs clang and a
# finished build, whose libraries serve for all but the parsers.
#
#   fuzz.sh SECONDS SAMPLES_FOLDER...
set -euo pipefail
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
work=$root/build/fuzz
mkdir -p "$work/corpus"

read -ra libraries <<<"$(pkg-config --libs protobuf re2 pugixml fmt)"
clang++ -std=c++20 -O1 -g -DNDEBUG -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
  -I "$root" -I "$root/build" -I "$root/peaks/include" "$root/tests/inspect/fuzz.cpp" "$root"/logs/*.cpp \
  "$root"/coordinator/import/{line_reader,recordings,smi_*}.cpp \
  -Wl,--start-group "$root"/build/{coordinator/libfleetpeak_judge,{catalog,common,peaks,proto}/lib*}.a -Wl,--end-group \
  "${libraries[@]}" -o "$work/fuzz"
"$work/fuzz" -max_total_time="$1" -max_len=8192 -artifact_prefix="$work/" "$work/corpus" "${@:2}"
