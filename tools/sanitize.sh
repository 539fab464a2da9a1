#!/usr/bin/env bash
# Builds with clang under AddressSanitizer and UndefinedBehaviorSanitizer, in build-sanitize/ or build-fuzz/.
#
#   tools/sanitize.sh sanitize [CTEST ARGUMENTS]   run the tests
#   tools/sanitize.sh fuzz [SECONDS [PARSER...]]   run libFuzzer on each parser of tests/fuzz/
set -euo pipefail
cd "$(dirname "$0")/.."

case ${1:-} in
  sanitize) build=build-sanitize with_fuzzer=OFF ;;
  fuzz) build=build-fuzz with_fuzzer=ON ;;
  *)
    echo "Usage: $0 sanitize|fuzz" >&2
    exit 2
    ;;
esac
jobs=$(getconf _NPROCESSORS_ONLN)
export UBSAN_OPTIONS=print_stacktrace=1

if [[ ! -f $build/build.ninja ]]; then
  CXX=clang++ cmake -S . -B $build -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=None -DLOCKSTEP_SANITIZE=ON \
    -DLOCKSTEP_FUZZ=$with_fuzzer
fi

fuzz() {
  local seconds=${1:-20} parsers=("${@:2}") parser failed=()
  cmake --build $build --parallel "$jobs" --target lockstep fuzz_parsers
  # Chakra's files are binary, so their seeds are made here.
  $build/lockstep trace tests/fuzz/seeds/scenario/run.json --format chakra --out $build/fuzz/chakra/corpus \
    --set cluster.gpus=2 --set 'plan={"tp": 2}' --set degraded=null --set model.layers=1 \
    --set training.global_batch=1 >/dev/null
  ((${#parsers[@]} > 0)) || mapfile -t parsers < <(ls tests/fuzz/seeds)
  for parser in "${parsers[@]}"; do
    # What a run learns is kept, and the next one goes on from there.
    local folder=$build/fuzz/$parser
    mkdir -p "$folder/corpus"
    if LOCKSTEP_PARSER=$parser $build/tests/fuzz_parsers "$folder/corpus" "tests/fuzz/seeds/$parser" \
      -max_total_time="$seconds" -timeout=20 -rss_limit_mb=4096 -max_len=16384 -artifact_prefix="$folder/" \
      2>"$folder/log"; then
      echo "$parser: $(grep '^Done' "$folder/log")"
    else
      echo "$parser: FAILED; see $folder/log"
      failed+=("$parser")
    fi
  done
  ((${#failed[@]} == 0))
}

sanitize() {
  cmake --build $build --parallel "$jobs"
  ctest --test-dir $build --output-on-failure --parallel "$jobs" "$@"
}

"$@"
