#!/usr/bin/env bash
# Builds the given targets in build/, and configures that folder first if need be. It installs no package.
set -euo pipefail
cd "$(dirname "$0")/.."

# With paths relative to the checkout, every clone shares the compiler's cache.
export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
if [[ ! -f build/build.ninja && ! -f build/Makefile ]]; then
  options=()
  command -v ninja >/dev/null && options+=(-G Ninja)
  command -v ccache >/dev/null && options+=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache)
  cmake -S . -B build --log-level=WARNING "${options[@]}" >&2
fi
cmake --build build --parallel "$(getconf _NPROCESSORS_ONLN)" --target "$@" >&2
