#!/usr/bin/env bash
# Fits the built-in software profiles to the published runs; rebuild afterwards to use them.
# Usage: tools/fit_profiles.sh [PROFILE...]
#
# Each fit begins at the round numbers of analysis/measured/start/, never at the last fit, so it gives the
# same answer every time, and a model that is left out of it has had no say.
set -euo pipefail
cd "$(dirname "$0")/.."

profiles=("$@")
[ $# -gt 0 ] || profiles=(tensorrt-llm pytorch-fsdp megatron-2022 megatron-core)
for profile in "${profiles[@]}"; do
  table=training
  [ "$profile" != tensorrt-llm ] || table=inference
  "${LOCKSTEP:-build/lockstep}" calibrate "analysis/measured/$table.csv" \
    --on "analysis/measured/start/$profile.json" --out "platforms/presets/software/$profile.json"
done
