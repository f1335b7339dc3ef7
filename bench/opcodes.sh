#!/usr/bin/env bash
# Which of the opcodes in real libraries' sm_90 kernels also run in `screen`. It needs no GPU, and takes about
# 15 minutes on 2 cores. Exits with 1 below 95%.
#
#   bench/opcodes.sh build/fleetpeak libcublasLt.so libnccl.so libcudnn_engines_runtime_compiled.so:fmha
#
# After a colon comes a word: only those parts of the library count that have it in a kernel's name.
set -euo pipefail
export LC_ALL=C
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# These steer or wait, and give no result: branches, barriers, fences and the hand-over of resources.
control='ACQBULK|ARRIVES|BAR|BMOV|BPT|BRA|BREAK|BRX|BSSY|BSYNC|CALL|CCTL|CGAERRBAR|DEPBAR|ENDCOLLECTIVE|ERRBAR|EXIT'
control+='|FENCE|LDGDEPBAR|MEMBAR|NANOSLEEP|NOP|PREEXIT|RET|SYNCS|UCGABAR_.*|USETMAXREG|USETSHMSZ|UTMACMDFLUSH'
control+='|WARPGROUP|WARPSYNC|YIELD'

opcodes_of_part() {
  nvdisasm --print-code --no-dataflow "$1" |
    awk '$1 ~ /^\/\*[0-9a-f]+\*\/$/ { split($2 ~ /^@/ ? $3 : $2, words, /[.;]/); seen[words[1]] }
         END { for (opcode in seen) print opcode }' >"$1.opcodes"
}
export -f opcodes_of_part

# opcodes FILE WORD
opcodes() (
  file=$(realpath "$1")
  cd "$(mktemp -d -p "$work")"
  cuobjdump --extract-elf sm_90 "$file" >/dev/null
  # shellcheck disable=SC2016
  grep -la -e "$2" ./*.cubin | xargs -P "$(nproc)" -n 1 bash -c 'set -o pipefail; opcodes_of_part "$0"'
  sort -u ./*.opcodes | grep -Evx "$control"
)

share() {
  local all missing
  all=$(wc -l <"$2")
  missing=$(comm -23 "$2" "$work/screen")
  printf '%-48s %3d of %3d  %s\n' "$1" "$((all - $(wc -w <<<"$missing")))" "$all" "${missing//$'\n'/ }"
}

opcodes "$1" screen_unit >"$work/screen"
for library in "${@:2}"; do
  word=text
  [[ $library != *:* ]] || word=${library##*:}
  opcodes "${library%:*}" "$word" | tee -a "$work/each" >"$work/one"
  share "${library##*/}" "$work/one"
done
sort -u "$work/each" >"$work/all"
share "All" "$work/all"
((100 * $(comm -12 "$work/all" "$work/screen" | wc -l) >= 95 * $(wc -l <"$work/all")))
