#!/usr/bin/env bash
# Uses an installed Lockstep from a scratch folder, as a new user would: the headline example, its plots,
# and the examples that link the library.
#
#   tools/check_install.sh PREFIX           one that is installed there
#   tools/check_install.sh --build FOLDER   one that is first installed from this build
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
if [[ $1 == --build ]]; then
  prefix=$scratch/prefix
  cmake --install "$2" --prefix "$prefix" >/dev/null
else
  prefix=$(realpath "$1")
fi
examples=$prefix/share/lockstep/examples
cd "$scratch"

"$prefix/bin/lockstep" run "$examples/llama3-405b-16k.json" --out result
"$prefix/bin/lockstep" plot result
test -s result/plots/waterfall.png

# The programs on the page about the library are built beside the example.
cp -r "$examples" examples
awk '/^```cpp/ { file = "examples/library/page" ++count ".cpp"; next } /^```/ { file = "" } file { print >file }' \
  "$prefix/share/doc/lockstep/docs/library.md"
for source in examples/library/page*.cpp; do
  name=$(basename "$source" .cpp)
  echo "add_executable($name $name.cpp)"
  echo "target_link_libraries($name PRIVATE lockstep::analysis)"
done >>examples/library/CMakeLists.txt

# A bare system that ./dev set up has Ninja, but no make.
command -v ninja >/dev/null && export CMAKE_GENERATOR=Ninja
cmake -S examples/library -B library -DCMAKE_PREFIX_PATH="$prefix" --log-level=WARNING
cmake --build library
library/nic_study "$examples/llama3-405b-16k.json"
for source in examples/library/page*.cpp; do
  "library/$(basename "$source" .cpp)"
done
