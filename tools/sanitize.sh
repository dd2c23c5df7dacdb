#!/usr/bin/env bash
# Builds with Clang's sanitizers, and runs the tests or the fuzzers.
#   tools/sanitize.sh address|thread [PYTEST ARGUMENTS]
#   tools/sanitize.sh fuzz [SECONDS [TARGETS]]
set -euo pipefail
cd "$(dirname "$0")/.."
mode=$1
shift
tools/install-debian.sh clang-22 libclang-rt-22-dev llvm-22

if [[ $mode == thread ]]; then
  folder=build-thread sanitizers=thread
else
  folder=build-address sanitizers=address,undefined,fuzzer-no-link
fi
CC=clang-22 CXX=clang++-22 cmake -S . -B $folder -G Ninja --log-level=WARNING \
  -DLOOPWISE_SANITIZE=$sanitizers
rm -f $folder/report.*
log=log_path=$PWD/$folder/report
export ASAN_OPTIONS=$log UBSAN_OPTIONS=$log:print_stacktrace=1
# gRPC and RocksDB are not instrumented, so their own synchronisation is invisible.
export TSAN_OPTIONS=$log:ignore_noninstrumented_modules=1
trap '! cat $folder/report.* 2>/dev/null || exit 1' EXIT

if [[ $mode == fuzz ]]; then
  cmake --build $folder --target fuzzer
  # -close_fd_mask silences protobuf's complaints about each input that is not UTF-8.
  for target in ${2:-requests spec snapshot}; do
    mkdir -p "$folder/corpus/$target"
    LOOPWISE_FUZZ=$target $folder/bin/fuzzer "$folder/corpus/$target" -max_total_time="${1:-600}" \
      -rss_limit_mb=2048 -timeout=60 -max_len=1000000 -len_control=0 -close_fd_mask=2 \
      -artifact_prefix="$folder/$target-" -verbosity=0 -print_funcs=0 -print_final_stats=1
  done
  exit
fi
cmake --build $folder --target loopwise-server
if [[ $mode == address ]]; then # core has no threads
  cmake --build $folder --target unit_tests
  ctest --test-dir $folder --output-on-failure --parallel "$(nproc)" --label-regex unit
fi
LOOPWISE_SERVER=$PWD/$folder/bin/loopwise-server pytest -m "not footprint" tests/e2e "$@"
